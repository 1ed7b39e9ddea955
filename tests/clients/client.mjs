// Runs statements in DuckDB's Node client. A request and its reply are each a line of JSON.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

// Unlike `import`, this looks in NODE_PATH.
const { DuckDBInstance } = createRequire(import.meta.url)("@duckdb/node-api");
let instance;
let connections = [];

async function answer({ open, mode, close, sql, connection = 0, interruptAfter }) {
  if (open) {
    const options = { allow_unsigned_extensions: "true", access_mode: mode };
    instance = await DuckDBInstance.create(open, options);
    connections = [await instance.connect(), await instance.connect()];
    return [];
  }
  if (close) {
    connections.forEach((each) => each.closeSync());
    instance.closeSync();
    return [];
  }
  if (interruptAfter) setTimeout(() => connections[connection].interrupt(), interruptAfter);
  return (await connections[connection].runAndReadAll(sql)).getRowsJson().map(([cell]) => cell);
}

for await (const line of createInterface({ input: process.stdin })) {
  const reply = await answer(JSON.parse(line)).catch((error) => [error.message]);
  console.log(JSON.stringify(reply));
}
