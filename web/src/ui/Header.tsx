import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Workspace } from "../model/workspace";

const themeKey = "resass-theme";

/** A browser may refuse storage, and the theme then lasts for the visit. */
function withStorage<T>(action: (storage: Storage) => T): T | undefined {
  try {
    return action(localStorage);
  } catch {
    return undefined;
  }
}

function ThemeSwitch() {
  const [chosen, setChosen] = useState(() => withStorage((storage) => storage.getItem(themeKey)));
  const isDark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  useLayoutEffect(() => {
    if (chosen) document.documentElement.dataset.theme = chosen;
  }, [chosen]);
  const other = isDark ? "light" : "dark";
  const toggle = () => {
    withStorage((storage) => storage.setItem(themeKey, other));
    setChosen(other);
  };
  return (
    <button onClick={toggle} aria-label={`Use the ${other} theme`} title={`Use the ${other} theme`}>
      ◐
    </button>
  );
}

/** Returns whether files are being dragged over the page. */
function useDrop(onFiles: (files: File[]) => void): boolean {
  const [isOver, setOver] = useState(false);
  const latest = useRef(onFiles);
  latest.current = onFiles;
  useEffect(() => {
    const controller = new AbortController();
    const on = (type: "dragover" | "dragleave" | "drop", act: (files: File[]) => void) => {
      const handle = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        act([...event.dataTransfer.files]);
      };
      addEventListener(type, handle, { signal: controller.signal });
    };
    on("dragover", () => setOver(true));
    on("dragleave", () => setOver(false));
    on("drop", (files) => {
      setOver(false);
      latest.current(files);
    });
    return () => controller.abort();
  }, []);
  return isOver;
}

interface Props {
  workspace: Workspace;
  onFiles: (files: File[]) => void;
}

export function Header({ workspace, onFiles }: Props): JSX.Element {
  const isDragging = useDrop(onFiles);
  const input = useRef<HTMLInputElement>(null);
  const listing = workspace.binaries.filter((binary) => binary.listedImages < binary.images);
  return (
    <header>
      <div class="bar">
        <h1>
          <a href="#">
            resass <span>diff</span>
          </a>
        </h1>
        <span class="hint">Drop cubins, fatbins, libraries or a conversion's files anywhere</span>
        <button class="primary" onClick={() => input.current?.click()}>
          Open files
        </button>
        <ThemeSwitch />
      </div>
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          onFiles([...(currentTarget.files ?? [])]);
          currentTarget.value = "";
        }}
      />
      {listing.map((binary) => (
        <label key={binary.handle} class="banner">
          Listing {binary.name}
          <progress value={binary.listedImages} max={binary.images} />
        </label>
      ))}
      {workspace.errors.map((error) => (
        <div key={error} class="banner failure">
          <span role="alert">{error}</span>
          <button aria-label="Dismiss" onClick={() => workspace.dismiss(error)}>
            ×
          </button>
        </div>
      ))}
      {isDragging && <div class="drop">Drop to open</div>}
    </header>
  );
}
