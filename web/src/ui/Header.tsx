import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { fromDrop, fromFiles, fromFolders } from "../files/dropped";
import type { Dropped } from "../files/kinds";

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

type OnOpen = (dropped: Dropped[]) => void;

/** Returns whether files are being dragged over the page. */
function useDrop(onOpen: OnOpen): boolean {
  const [isOver, setOver] = useState(false);
  const latest = useRef(onOpen);
  latest.current = onOpen;
  useLayoutEffect(() => {
    const controller = new AbortController();
    const on = (type: "dragover" | "dragleave" | "drop", act: (data: DataTransfer) => void) => {
      const handle = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        act(event.dataTransfer);
      };
      addEventListener(type, handle, { signal: controller.signal });
    };
    on("dragover", () => setOver(true));
    on("dragleave", () => setOver(false));
    on("drop", (data) => {
      setOver(false);
      latest.current(fromDrop(data));
    });
    return () => controller.abort();
  }, []);
  return isOver;
}

function Opener({ isFolder, onOpen }: { isFolder?: boolean; onOpen: OnOpen }) {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => void (input.current!.webkitdirectory = isFolder ?? false), [isFolder]);
  return (
    <>
      <button class={isFolder ? "folder" : "primary"} onClick={() => input.current?.click()}>
        {isFolder ? "Open a folder" : "Open files"}
      </button>
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          onOpen((isFolder ? fromFolders : fromFiles)([...(currentTarget.files ?? [])]));
          currentTarget.value = "";
        }}
      />
    </>
  );
}

export function Header({ onOpen }: { onOpen: OnOpen }): JSX.Element {
  const isDragging = useDrop(onOpen);
  return (
    <header class="bar">
      <h1>
        <a href="#" title="Show the example">
          resass <span>diff</span>
        </a>
      </h1>
      <span class="hint">Drop cubins, libraries, wheels, archives or folders anywhere</span>
      <Opener onOpen={onOpen} />
      <Opener isFolder onOpen={onOpen} />
      <ThemeSwitch />
      {isDragging && <div class="drop">Drop to open</div>}
    </header>
  );
}
