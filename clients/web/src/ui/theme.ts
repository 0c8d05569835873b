// The system's theme, until the user picks the other.
import { Observable } from "../api/observable";

type Theme = "light" | "dark";

const KEY = "unspool-theme";
const darkness = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = (): Theme => (darkness.matches ? "dark" : "light");

export const theme = new Observable<Theme>(systemTheme());

/** A browser that blocks cookies throws at the very mention of it. */
function storage(): Storage | null {
  try {
    return localStorage;
  } catch {
    return null;
  }
}

function apply(): void {
  const picked = storage()?.getItem(KEY);
  const chosen = picked === "light" || picked === "dark" ? picked : systemTheme();
  document.documentElement.dataset.theme = chosen;
  theme.value = chosen;
}

export function switchTheme(): void {
  const other = theme.value === "dark" ? "light" : "dark";
  if (other === systemTheme()) storage()?.removeItem(KEY);
  else storage()?.setItem(KEY, other);
  apply();
}

export function startTheme(): void {
  apply();
  darkness.addEventListener("change", apply);
  addEventListener("storage", apply);
}
