import dagre from "@dagrejs/dagre";
import { LosslessNumber } from "../json";
import type { Position } from "../types";

type Placeable = { id: string; position?: unknown };
type Link = { source: string; target: string };
type Size = { width: number; height: number };
type Positions = Map<string, Position>;

export const NODE_SIZE: Size = { width: 184, height: 56 };
/** The label "compensate" fits between two columns. */
const GAP = { x: 88, y: 28 };
/** Past this many nodes and edges dagre blocks the page for seconds, so plain columns stand in. */
const DAGRE_LIMIT = 300;

/** Null unless the value is a position. */
export function asPosition(value: unknown): Position | null {
  const { x, y } = (value ?? {}) as Record<string, unknown>;
  const [left, top] = [x, y].map((each) => (each instanceof LosslessNumber ? Number(each.value) : each)) as [number, number];
  return Number.isFinite(left) && Number.isFinite(top) ? { x: left, y: top } : null;
}

/** Whether positions are missing, or all the same. */
export function needsLayout(nodes: readonly Placeable[]): boolean {
  const spots = nodes.map((node) => asPosition(node.position)).map((spot) => spot && `${spot.x},${spot.y}`);
  return spots.includes(null) || (spots.length > 1 && new Set(spots).size === 1);
}

/** The nodes' own positions if they are usable, or else a layout. */
export function positionsOf(nodes: readonly Placeable[], edges: readonly Link[], size = NODE_SIZE): Positions {
  return needsLayout(nodes) ? layout(nodes, edges, size) : new Map(nodes.map((node) => [node.id, asPosition(node.position)!]));
}

/** Top left corners by node id, flowing left to right. Cycles and dangling edges do no harm. */
export function layout(nodes: readonly Placeable[], edges: readonly Link[], size = NODE_SIZE): Positions {
  // Dagre keeps ids as keys of plain objects, where one such as "constructor" would break it.
  const indexes = new Map(nodes.map((node, index) => [node.id, index]));
  const links = edges.flatMap(({ source, target }): [number, number][] => {
    const [from, to] = [indexes.get(source), indexes.get(target)];
    return from === undefined || to === undefined || from === to ? [] : [[from, to]];
  });
  const place = nodes.length + links.length > DAGRE_LIMIT ? inColumns : withDagre;
  const positions = place(nodes.length, links, size);
  return new Map(nodes.map((node, index) => [node.id, positions[index]!]));
}

function withDagre(count: number, links: [number, number][], size: Size): Position[] {
  const graph = new dagre.graphlib.Graph().setGraph({ rankdir: "LR", ranksep: GAP.x, nodesep: GAP.y });
  const keys = Array.from({ length: count }, (_, index) => `n${index}`);
  for (const key of keys) graph.setNode(key, { ...size });
  for (const [from, to] of links) graph.setEdge(`n${from}`, `n${to}`, {});
  dagre.layout(graph);
  return keys.map((key) => graph.node(key)).map(({ x, y }) => ({ x: x - size.width / 2, y: y - size.height / 2 }));
}

/** Each node goes one column past its furthest predecessor. */
function inColumns(count: number, links: [number, number][], size: Size): Position[] {
  const nodes = Array.from({ length: count }, () => ({ column: 0, unplacedSources: 0, targets: [] as number[] }));
  for (const [from, to] of links) {
    nodes[from]!.targets.push(to);
    nodes[to]!.unplacedSources++;
  }
  const ready = nodes.filter((node) => !node.unplacedSources);
  for (const node of ready) {
    for (const target of node.targets.map((index) => nodes[index]!)) {
      target.column = Math.max(target.column, node.column + 1);
      if (!--target.unplacedSources) ready.push(target);
    }
  }
  const heights: number[] = [];
  return nodes.map(({ column }) => {
    const row = heights[column] ?? 0;
    heights[column] = row + 1;
    return { x: column * (size.width + GAP.x), y: row * (size.height + GAP.y) };
  });
}
