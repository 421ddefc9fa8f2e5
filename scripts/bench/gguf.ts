// A llama model with one tiny layer of random weights. It says nothing useful, but llama-server caches it like any other.

import { Buffer } from "node:buffer";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import cl100k from "js-tiktoken/ranks/cl100k_base";

const CONTEXT_TOKENS = 1_048_576;
const WIDTH = 32;
const ALIGNMENT = 32;
const CONTROL_TOKENS = ["<|im_start|>", "<|im_end|>"];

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

/** OpenAI's cl100k vocabulary, spelled as GPT-2 does: each byte that does not print stands as a letter from U+0100. */
function readVocabulary(): { tokens: string[]; merges: string[] } {
  let spare = 0x100;
  const letters = Array.from({ length: 256 }, (_, byte) => String.fromCharCode(byte))
    .map((char) => /[!-~¡-¬®-ÿ]/.test(char) ? char : String.fromCharCode(spare++));
  const tokens = cl100k.bpe_ranks.trim().split("\n").flatMap((line) => line.split(" ").slice(2))
    .map((base64) => [...Buffer.from(base64, "base64")].map((byte) => letters[byte]).join(""));
  const known = new Set(tokens);
  const merges = tokens.flatMap((token) =>
    [...token].map((_, cut) => [token.slice(0, cut), token.slice(cut)])
      .filter((halves) => halves.every((half) => known.has(half))).map((halves) => halves.join(" "))
  );
  return { tokens, merges };
}

/** Returns the file's path. */
export function writeToyModel(folder: string): string {
  const path = join(folder, "toy.gguf");
  writeFileSync(path, generateModel());
  return path;
}

/** The bytes of a GGUF v3 file, the same on every run. */
function generateModel(): Buffer {
  const { tokens, merges } = readVocabulary();
  const metadata = Object.entries({
    "general.architecture": typed.text("llama"),
    "llama.context_length": typed.uint(CONTEXT_TOKENS),
    "llama.embedding_length": typed.uint(WIDTH),
    "llama.block_count": typed.uint(1),
    "llama.feed_forward_length": typed.uint(WIDTH),
    "llama.attention.head_count": typed.uint(1),
    "llama.attention.head_count_kv": typed.uint(1),
    "llama.attention.layer_norm_rms_epsilon": typed.float(1e-5),
    "tokenizer.ggml.model": typed.text("gpt2"),
    "tokenizer.ggml.pre": typed.text("dbrx"),
    "tokenizer.ggml.tokens": typed.texts([...tokens, ...CONTROL_TOKENS]),
    "tokenizer.ggml.token_type": typed.ints([...tokens.map(() => 1), ...CONTROL_TOKENS.map(() => 3)]),
    "tokenizer.ggml.merges": typed.texts(merges),
    "tokenizer.ggml.bos_token_id": typed.uint(tokens.length),
    "tokenizer.ggml.eos_token_id": typed.uint(tokens.length + 1),
    "tokenizer.ggml.add_bos_token": typed.bool(false),
    "tokenizer.chat_template": typed.text(TEMPLATE),
  });
  const matrices = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"];
  const tensors: [name: string, ...shape: number[]][] = [
    ["token_embd", WIDTH, tokens.length + CONTROL_TOKENS.length],
    ["output_norm", WIDTH],
    ["blk.0.attn_norm", WIDTH],
    ["blk.0.ffn_norm", WIDTH],
    ...matrices.map((name): [string, number, number] => [`blk.0.${name}`, WIDTH, WIDTH]),
  ];

  const header = [Buffer.from("GGUF"), u32(3), u64(tensors.length, metadata.length)];
  for (const [key, value] of metadata) header.push(text(key), value);
  let seed = 1;
  const random = (): number => {
    seed = seed * 48_271 % 0x7fffffff;
    return (seed / 0x7fffffff - 0.5) * 0.04;
  };
  let offset = 0;
  const weights = tensors.map(([name, ...shape]) => {
    header.push(text(`${name}.weight`), u32(shape.length), u64(...shape), u32(0), u64(offset));
    const data = Float32Array.from({ length: shape.reduce((a, b) => a * b) }, () => shape.length > 1 ? random() : 1);
    offset += data.byteLength;
    return bytesOf(data);
  });
  const start = Buffer.concat(header);
  return Buffer.concat([start, Buffer.alloc(-start.length & ALIGNMENT - 1), ...weights]);
}
