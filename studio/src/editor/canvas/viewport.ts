import { useReactFlow, useStoreApi } from "@xyflow/react";
import type { Position } from "../../types";
import { CARD } from "../model/placing";

export const FIT = { maxZoom: 1, padding: 0.12 };
const MARGIN = 40;

export function useViewportMoves() {
  const flow = useReactFlow();
  const store = useStoreApi();
  return {
    showAll: () => void flow.fitView(FIT),

    /** Pans no further than it takes to show the card at `position`. */
    reveal(position: Position) {
      const { width, height } = store.getState();
      const { x, y, zoom } = flow.getViewport();
      const within = (offset: number, start: number, length: number, room: number) =>
        Math.max(MARGIN - start * zoom, Math.min(offset, room - MARGIN - (start + length) * zoom));
      void flow.setViewport({ x: within(x, position.x, CARD.width, width), y: within(y, position.y, 2 * CARD.headHeight, height), zoom });
    },
  };
}
