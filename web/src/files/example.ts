import { list, object, parseDocument, text } from "./fields";
import { sha256 } from "./sha256";

const readManifest = object({ files: list(object({ name: text, sha256: text })) });

async function download(name: string): Promise<Response> {
  const response = await fetch(`example/${encodeURIComponent(name)}`, { cache: "no-cache" });
  if (!response.ok) throw new Error(`${name} is missing (HTTP ${response.status})`);
  return response;
}

/** The files that were built with the site. All of them have their manifest's hash. */
export async function fetchExample(): Promise<File[]> {
  const source = await (await download("manifest.json")).text();
  const manifest = readManifest(parseDocument(source, ["resass-example"]), "");
  return Promise.all(
    manifest.files.map(async (file) => {
      const bytes = await (await download(file.name)).arrayBuffer();
      const found = await sha256(bytes);
      if (found !== file.sha256)
        throw new Error(`${file.name} has the wrong hash: ${found}, not ${file.sha256}`);
      return new File([bytes], file.name);
    }),
  );
}
