// pi lists an extension under its file's name, unless that is "index": then under the package's.
export { default } from "./mod.ts";
