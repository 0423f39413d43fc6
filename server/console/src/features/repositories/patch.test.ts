import { expect, test } from "vitest";
import { pairLines, parseDiff } from "./patch";

const DIFF = `diff --git a/a.txt b/a.txt
--- a/a.txt
+++ b/a.txt
@@ -4,4 +4,4 @@
 same
-one
-two
+uno
 also
+extra
diff --git a/gone.txt b/gone.txt
deleted file mode 100644
--- a/gone.txt
+++ /dev/null
@@ -1 +0,0 @@
-bye
\\ No newline at end of file
`;

test("lines are numbered on each side, and paired in the split layout", () => {
  const [edited, deleted] = parseDiff(DIFF, false);
  expect(deleted).toMatchObject({
    path: "gone.txt",
    change: "deleted",
    additions: 0,
    deletions: 1,
  });
  const pairs = pairLines(edited!.hunks[0]!.lines).map(
    ([left, right]) => `${left?.old ?? "·"} ${right?.new ?? "·"}`,
  );
  expect(pairs).toEqual(["4 4", "5 5", "6 ·", "7 6", "· 7"]);
});

test("a truncated diff shows only its complete files", () => {
  expect(parseDiff(DIFF.slice(0, DIFF.indexOf("-bye")), true).map((file) => file.path)).toEqual([
    "a.txt",
  ]);
  expect(parseDiff(DIFF.slice(0, DIFF.indexOf("+uno")), true)).toEqual([]);
});

test.each([
  ["const limit = 10;", "const limit = 100;", ["10", "100"]],
  ["call(a, a)", "call(a, a, a)", ["", ", a"]],
  ["说 😀 好", "说 😁 好", ["😀", "😁"]],
  ["    one thing", "    quite another", [undefined, undefined]],
])("from %j to %j, the words that changed are marked", (before, after, marked) => {
  const [file] = parseDiff(`--- a/a\n+++ b/a\n@@ -1 +1 @@\n-${before}\n+${after}\n`, false);
  expect(file!.hunks[0]!.lines.map(({ text, edited }) => edited && text.slice(...edited))).toEqual(
    marked,
  );
});
