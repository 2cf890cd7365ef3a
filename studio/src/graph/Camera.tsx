import { useReactFlow, useStore, useStoreApi, type Node, type Rect, type Viewport } from "@xyflow/react";
import { useCallback, useEffect } from "react";
import { NODE_SIZE } from "./layout";

const MARGIN = 24;
const READABLE_ZOOM = 0.6;

/** The whole graph if it can be read that small, and otherwise its start. */
function openingView(graph: Rect, start: Node, width: number, height: number): Viewport {
  const fitting = Math.min((width - 2 * MARGIN) / graph.width, (height - 2 * MARGIN) / graph.height);
  const zoom = Math.min(1, Math.max(READABLE_ZOOM, fitting));
  const offset = (room: number, from: number, length: number, focus: number) =>
    length * zoom <= room - MARGIN ? (room - length * zoom) / 2 - from * zoom : Math.min(MARGIN - from * zoom, room / 2 - focus * zoom);
  return { zoom, x: offset(width, graph.x, graph.width, start.position.x), y: offset(height, graph.y, graph.height, start.position.y) };
}

/** Gives a function that moves the view to a node, unless that is in view. */
export function useReveal() {
  const store = useStoreApi();
  return useCallback((id: string) => {
    const { nodeLookup, width, height, transform: [x, y, zoom], panZoom } = store.getState();
    const position = nodeLookup.get(id)?.position;
    if (!position) return;
    const [left, top] = [x + position.x * zoom, y + position.y * zoom];
    const [spareX, spareY] = [width - NODE_SIZE.width * zoom, height - NODE_SIZE.height * zoom];
    if (left < 0 || top < 0 || left > spareX || top > spareY) {
      void panZoom?.setViewport({ zoom, x: x - left + spareX / 2, y: y - top + spareY / 2 });
    }
  }, [store]);
}

export function Camera({ nodes, selectedId }: { nodes: Node[]; selectedId: string | null }) {
  const { setViewport, getNodesBounds } = useReactFlow();
  const store = useStoreApi();
  const isReady = useStore((state) => Boolean(state.panZoom && state.width && state.nodes.length));
  const reveal = useReveal();

  useEffect(() => {
    if (!isReady) return;
    const { width, height } = store.getState();
    const start = nodes.reduce((leftmost, node) => (node.position.x < leftmost.position.x ? node : leftmost));
    void setViewport(openingView(getNodesBounds(nodes), start, width, height));
  }, [isReady, nodes, store, setViewport, getNodesBounds]);

  useEffect(() => {
    if (selectedId) reveal(selectedId);
  }, [selectedId, reveal]);

  return null;
}
