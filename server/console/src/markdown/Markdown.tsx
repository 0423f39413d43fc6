// Markdown written by people and agents. It is shown as plain text until the renderer loads, or if
// rendering fails.
import { Component, memo, type ReactNode } from "react";
import type { Message } from "@/api/types";
import { lazyModule } from "@/lib/lazyModule";
import { CodeBlock } from "@/ui/CodeBlock";

export const markdownRenderer = lazyModule(() => import("./MarkdownRenderer"));

/** An error boundary for text that is nested too deeply to parse. */
class PlainTextFallback extends Component<{ text: string; children: ReactNode }> {
  state = { failed: false };
  static getDerivedStateFromError = () => ({ failed: true });
  render() {
    return this.state.failed ? <CodeBlock text={this.props.text} wrap /> : this.props.children;
  }
}

/** Parsing such text takes more than linear time, and would freeze the page for every reader. */
const isTooSlowToParse = (text: string) => (text.match(/[*_[\]>~|]/g)?.length ?? 0) > 4000;

export const Markdown = memo(function Markdown({
  text,
  message,
}: {
  text: string;
  message?: Message;
}) {
  const MarkdownRenderer = markdownRenderer.use()?.MarkdownRenderer;
  if (isTooSlowToParse(text)) return <CodeBlock text={text} wrap />;
  return (
    <div className="prose">
      <PlainTextFallback text={text}>
        {MarkdownRenderer ? (
          <MarkdownRenderer text={text} message={message} />
        ) : (
          <p className="whitespace-pre-wrap">{text}</p>
        )}
      </PlainTextFallback>
    </div>
  );
});
