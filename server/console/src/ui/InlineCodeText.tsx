/** Shows one of the server's sentences, with what it has between backticks as code. */
export function InlineCodeText({ text }: { text: string }) {
  return text.split(/`([^`]+)`/).map((part, index) =>
    index % 2 === 0 ? (
      part
    ) : (
      <code key={index} className="font-mono text-xs">
        {part}
      </code>
    ),
  );
}
