// Computes the position of each task in a graph, and the path of each edge.
import dagre from "@dagrejs/dagre";
import type { Edge } from "./edges";

export const NODE_SIZE = { width: 216, height: 84 };

interface Point {
  x: number;
  y: number;
}

type Direction = "LR" | "TB";

/**
 * Builds an SVG path from the middle of one node's side to the middle of another's, curving through
 * the waypoints.
 */
function edgePath(from: Point, waypoints: Point[], to: Point, direction: Direction) {
  const [dx, dy] = direction === "LR" ? [NODE_SIZE.width / 2, 0] : [0, NODE_SIZE.height / 2];
  let last = { x: from.x + dx, y: from.y + dy };
  let text = `M${last.x} ${last.y}`;
  // The last segment is straight, to leave room for the arrowhead.
  const end = { x: to.x - dx - (dx && 8), y: to.y - dy - (dy && 8) };
  for (const { x, y } of [...waypoints, end]) {
    const midX = (last.x + x) / 2;
    const midY = (last.y + y) / 2;
    text += dx
      ? `C${midX} ${last.y} ${midX} ${y} ${x} ${y}`
      : `C${last.x} ${midY} ${x} ${midY} ${x} ${y}`;
    last = { x, y };
  }
  return `${text}l${dx && 6} ${dy && 6}`;
}

function layOutInDirection(keys: string[], edges: Edge[], direction: Direction) {
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({
    rankdir: direction,
    nodesep: 20,
    edgesep: 12,
    ranksep: 52,
    marginx: 24,
    marginy: 24,
  });
  for (const key of keys) graph.setNode(key, { ...NODE_SIZE });
  for (const { from, to, kind } of edges) graph.setEdge(from, to, {}, kind);
  dagre.layout(graph);

  const center = (key: string) => graph.node(key) as Point;
  const { width = 0, height = 0 } = graph.graph();
  return {
    width,
    height,
    positions: new Map(
      keys.map((key) => [
        key,
        { left: center(key).x - NODE_SIZE.width / 2, top: center(key).y - NODE_SIZE.height / 2 },
      ]),
    ),
    edges: edges.map((edge) => {
      const { points } = graph.edge(edge.from, edge.to, edge.kind) as { points: Point[] };
      // The inner points alternate: one in the gap between two ranks, then one in a rank that the
      // edge crosses.
      const crossedRanks = points.slice(2, -2).filter((_, index) => index % 2 === 0);
      const [dx, dy] = direction === "LR" ? [NODE_SIZE.width / 2, 0] : [0, NODE_SIZE.height / 2];
      const waypoints = crossedRanks.flatMap(({ x, y }) => [
        { x: x - dx, y: y - dy },
        { x: x + dx, y: y + dy },
      ]);
      return { ...edge, path: edgePath(center(edge.from), waypoints, center(edge.to), direction) };
    }),
  };
}

/**
 * Lays the graph out vertically or horizontally, whichever is narrower, because vertical scrolling
 * is easier.
 */
export function layOutGraph(keys: string[], edges: Edge[]) {
  const horizontal = layOutInDirection(keys, edges, "LR");
  const vertical = layOutInDirection(keys, edges, "TB");
  return horizontal.width < vertical.width ? horizontal : vertical;
}
