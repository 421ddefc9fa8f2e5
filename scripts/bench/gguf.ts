// Tiny models of random weights. They say nothing useful, but a server caches each as it does a real model of its kind.

import { Buffer } from "node:buffer";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import cl100k from "js-tiktoken/ranks/cl100k_base";

const CONTEXT_TOKENS = 1_048_576;
const WIDTH = 16;
const ALIGNMENT = 32;
/** Writing a token takes time in proportion to the size of the vocabulary. */
const VOCABULARY_SIZE = 40_000;

/** The special tokens of the chat templates of Qwen3.5 and Gemma 4. A server leaves control tokens out of a reply. */
const CONTROL_TOKENS = ["<bos>", "<|im_start|>", "<|im_end|>", "<|turn>", "<turn|>"];
const MARKUP_TOKENS = [
  ...["think", "tool_call", "tool_response"].flatMap((tag) => [`<${tag}>`, `</${tag}>`]),
  ...["channel", "tool", "tool_call", "tool_response"].flatMap((tag) => [`<|${tag}>`, `<${tag}|>`]),
  '<|"|>',
  "<|think|>",
];
const TOKEN_TYPES = { normal: 1, control: 3, userDefined: 4 };

/**
 * ChatML with tools first, which like Qwen3's renders only the reasoning since the last prompt. llama.cpp's built-in
 * ChatML drops tools and tool calls.
 */
const TEMPLATE = [
  "{% if tools %}<|im_start|>tools\n{{ tools | tojson }}<|im_end|>{% endif %}",
  "{% set last = namespace(prompt=0) %}",
  "{% for message in messages %}{% if message.role == 'user' %}{% set last.prompt = loop.index %}{% endif %}{% endfor %}",
  "{% for message in messages %}<|im_start|>{{ message.role }}\n",
  "{% if message.reasoning_content and loop.index > last.prompt %}<think>{{ message.reasoning_content }}</think>{% endif %}",
  "{{ message.content or '' }}",
  "{% for call in message.tool_calls or [] %}<call>{{ call.function | tojson }}</call>{% endfor %}",
  "<|im_end|>{% endfor %}",
  "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}",
].join("");

const bytesOf = (numbers: Uint32Array | BigUint64Array | Float32Array): Buffer => Buffer.from(numbers.buffer);
const u32 = (...numbers: number[]): Buffer => bytesOf(new Uint32Array(numbers));
const u64 = (...numbers: number[]): Buffer => bytesOf(new BigUint64Array(numbers.map(BigInt)));
const text = (value: string): Buffer => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);

/** Metadata values, each behind its GGUF type code. */
const typed = {
  uint: (value: number) => u32(4, value),
  float: (value: number) => Buffer.concat([u32(6), bytesOf(new Float32Array([value]))]),
  bool: (value: boolean) => Buffer.concat([u32(7), Buffer.from([Number(value)])]),
  text: (value: string) => Buffer.concat([u32(8), text(value)]),
  texts: (values: string[]) => Buffer.concat([u32(9, 8), u64(values.length), ...values.map(text)]),
  ints: (values: number[]) => Buffer.concat([u32(9, 5), u64(values.length), bytesOf(new Uint32Array(values))]),
};

/** The shape of each tensor, by its name. */
type Tensors = Record<string, number[]>;

interface Architecture {
  name: string;
  /** Its own metadata, without the name that each key begins with. */
  keys: Record<string, Buffer>;
  finalNorm: string;
  layers: Tensors[];
}

const ROW = [WIDTH];
const SQUARE = [WIDTH, WIDTH];
const FEED_FORWARD = { attn_norm: ROW, ffn_norm: ROW, ffn_gate: SQUARE, ffn_up: SQUARE, ffn_down: SQUARE };
const ATTENTION = { ...FEED_FORWARD, attn_q: SQUARE, attn_k: SQUARE, attn_v: SQUARE, attn_output: SQUARE };
const NORMED_ATTENTION = { ...ATTENTION, attn_q_norm: ROW, attn_k_norm: ROW };
const GEMMA_LAYER = { ...NORMED_ATTENTION, post_attention_norm: ROW, post_ffw_norm: ROW };
const RECURRENT_LAYER = {
  ...FEED_FORWARD,
  "shortconv.conv": [3, WIDTH],
  "shortconv.in_proj": [WIDTH, 3 * WIDTH],
  "shortconv.out_proj": SQUARE,
};

/** A dense model can rewind to any token. The other two rewind only to a checkpoint, as Qwen3.5 and Gemma do. */
const ARCHITECTURES = {
  dense: {
    name: "llama",
    keys: { "attention.head_count_kv": typed.uint(1) },
    finalNorm: "output_norm",
    layers: [ATTENTION],
  },
  hybrid: {
    name: "lfm2",
    keys: { "attention.head_count_kv": typed.ints([0, 1]), "shortconv.l_cache": typed.uint(3) },
    finalNorm: "token_embd_norm",
    layers: [RECURRENT_LAYER, NORMED_ATTENTION],
  },
  window: {
    name: "gemma3",
    keys: {
      "attention.head_count_kv": typed.uint(1),
      "attention.sliding_window": typed.uint(1_024),
      "attention.sliding_window_pattern": typed.uint(2),
    },
    finalNorm: "output_norm",
    layers: [GEMMA_LAYER, GEMMA_LAYER],
  },
} satisfies Record<string, Architecture>;

export type Toy = keyof typeof ARCHITECTURES;

export const TOYS = Object.keys(ARCHITECTURES) as Toy[];

/** Writes a GGUF v3 file, the same on every run, and returns its path. */
export function writeToyModel(folder: string, toy: Toy = "dense"): string {
  const architecture: Architecture = ARCHITECTURES[toy];
  const metadata = { ...describeArchitecture(architecture), ...describeTokenizer() };
  const path = join(folder, `${toy}.gguf`);
  writeFileSync(path, encodeModel(metadata, listTensors(architecture)));
  return path;
}

/** The start of OpenAI's cl100k, spelled as GPT-2 does: each byte that does not print stands as a letter from U+0100. */
function readVocabulary(): { tokens: string[]; merges: string[] } {
  let spare = 0x100;
  const letters = Array.from({ length: 256 }, (_, byte) => String.fromCharCode(byte))
    .map((char) => /[!-~¡-¬®-ÿ]/.test(char) ? char : String.fromCharCode(spare++));
  const tokens = cl100k.bpe_ranks.trim().split("\n").flatMap((line) => line.split(" ").slice(2))
    .slice(0, VOCABULARY_SIZE)
    .map((base64) => [...Buffer.from(base64, "base64")].map((byte) => letters[byte]).join(""));
  const known = new Set(tokens);
  const merges = tokens.flatMap((token) =>
    [...token].map((_, cut) => [token.slice(0, cut), token.slice(cut)])
      .filter((halves) => halves.every((half) => known.has(half))).map((halves) => halves.join(" "))
  );
  return { tokens, merges };
}

function describeTokenizer(): Record<string, Buffer> {
  const { tokens, merges } = readVocabulary();
  const all = [...tokens, ...CONTROL_TOKENS, ...MARKUP_TOKENS];
  const types = [
    ...tokens.map(() => TOKEN_TYPES.normal),
    ...CONTROL_TOKENS.map(() => TOKEN_TYPES.control),
    ...MARKUP_TOKENS.map(() => TOKEN_TYPES.userDefined),
  ];
  return {
    "tokenizer.ggml.model": typed.text("gpt2"),
    "tokenizer.ggml.pre": typed.text("dbrx"),
    "tokenizer.ggml.tokens": typed.texts(all),
    "tokenizer.ggml.token_type": typed.ints(types),
    "tokenizer.ggml.merges": typed.texts(merges),
    "tokenizer.ggml.bos_token_id": typed.uint(all.indexOf("<bos>")),
    "tokenizer.ggml.eos_token_id": typed.uint(all.indexOf("<|im_end|>")),
    "tokenizer.ggml.add_bos_token": typed.bool(false),
    "tokenizer.chat_template": typed.text(TEMPLATE),
  };
}

function describeArchitecture({ name, keys, layers }: Architecture): Record<string, Buffer> {
  const all = {
    "context_length": typed.uint(CONTEXT_TOKENS),
    "embedding_length": typed.uint(WIDTH),
    "block_count": typed.uint(layers.length),
    "feed_forward_length": typed.uint(WIDTH),
    "attention.head_count": typed.uint(1),
    "attention.layer_norm_rms_epsilon": typed.float(1e-5),
    ...keys,
  };
  return { "general.architecture": typed.text(name), ...addPrefix(`${name}.`, all) };
}

function listTensors({ finalNorm, layers }: Architecture): Tensors {
  const tokenCount = VOCABULARY_SIZE + CONTROL_TOKENS.length + MARKUP_TOKENS.length;
  const blocks = layers.map((layer, index) => addPrefix(`blk.${index}.`, layer));
  return Object.assign({ token_embd: [WIDTH, tokenCount], [finalNorm]: ROW }, ...blocks);
}

function addPrefix<Value>(prefix: string, values: Record<string, Value>): Record<string, Value> {
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [prefix + key, value]));
}

/** Matrices get small random weights, and norms get ones. */
function encodeModel(metadata: Record<string, Buffer>, tensors: Tensors): Buffer {
  const header = [Buffer.from("GGUF"), u32(3), u64(Object.keys(tensors).length, Object.keys(metadata).length)];
  for (const [key, value] of Object.entries(metadata)) header.push(text(key), value);
  let seed = 1;
  const random = (): number => {
    seed = seed * 48_271 % 0x7fffffff;
    return (seed / 0x7fffffff - 0.5) * 0.04;
  };
  let offset = 0;
  const weights = Object.entries(tensors).map(([name, shape]) => {
    header.push(text(`${name}.weight`), u32(shape.length), u64(...shape), u32(0), u64(offset));
    const data = Float32Array.from({ length: shape.reduce((a, b) => a * b) }, () => shape.length > 1 ? random() : 1);
    offset += data.byteLength;
    return bytesOf(data);
  });
  const start = Buffer.concat(header);
  return Buffer.concat([start, Buffer.alloc(-start.length & ALIGNMENT - 1), ...weights]);
}
