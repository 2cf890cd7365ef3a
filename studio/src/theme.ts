import { createStore, recall, remember } from "./store";

export type ColorMode = "light" | "dark";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const colorMode = createStore<ColorMode>("light");

function show(mode: ColorMode): void {
  document.documentElement.dataset.theme = mode;
  colorMode.set(mode);
}

/** The system decides until the user has chosen. */
function showPreferred(): void {
  const chosen = recall("theme");
  show(chosen === "dark" || (chosen !== "light" && systemIsDark.matches) ? "dark" : "light");
}

export function toggleColorMode(): void {
  show(colorMode.get() === "dark" ? "light" : "dark");
  remember("theme", colorMode.get());
}

export const useColorMode = colorMode.useValue;

systemIsDark.addEventListener("change", showPreferred);
showPreferred();
