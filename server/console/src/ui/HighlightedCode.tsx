// Syntax highlighting. The library is large, so this module is loaded on demand.
import { toJsxRuntime } from "hast-util-to-jsx-runtime";
import { common, createLowlight } from "lowlight";
import { memo } from "react";
import { Fragment, jsx, jsxs } from "react/jsx-runtime";

const lowlight = createLowlight(common);

export const HighlightedCode = memo(function HighlightedCode({
  text,
  language,
}: {
  text: string;
  language: string;
}) {
  if (!lowlight.registered(language)) return text;
  return toJsxRuntime(lowlight.highlight(language, text), { Fragment, jsx, jsxs });
});
