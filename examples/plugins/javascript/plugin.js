import { json, serve } from "./serve.js";

const wordCount = {
  name: "word_count",
  title: "Word count",
  description: "Counts the words in a text, also in languages that are written without spaces.",
  inputSchema: json({
    type: "object",
    properties: { text: { type: "string", maxLength: 10000, description: "The text to count." } },
    required: ["text"],
  }),
  outputSchema: json({
    type: "object",
    properties: { words: { type: "integer", description: "How many words it has." } },
    required: ["words"],
  }),
  examples: [json({ text: "To be, or not to be" })],
};

const segmenter = new Intl.Segmenter("en", { granularity: "word" });

await serve({
  Describe: async () => ({ name: "word-count", capabilities: [wordCount] }),
  Configure: async () => ({}),
  Health: async () => ({}),
  Call: async (request) => {
    const { text } = JSON.parse(request.arguments.toString());
    let words = 0;
    for (const segment of segmenter.segment(text)) {
      if (segment.isWordLike) words++;
    }
    return { result: json({ words }) };
  },
});
