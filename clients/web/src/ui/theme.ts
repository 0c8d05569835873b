// The system's theme, until the user picks the other.
import { Observable } from "../api/observable";

type Theme = "light" | "dark";

const KEY = "unspool-theme";
const darkness = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = (): Theme => (darkness.matches ? "dark" : "light");

export const theme = new Observable<Theme>(systemTheme());

function apply(): void {
  const picked = localStorage.getItem(KEY);
  const chosen = picked === "light" || picked === "dark" ? picked : systemTheme();
  document.documentElement.dataset.theme = chosen;
  theme.value = chosen;
}

export function switchTheme(): void {
  const other = theme.value === "dark" ? "light" : "dark";
  if (other === systemTheme()) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, other);
  apply();
}

export function startTheme(): void {
  apply();
  darkness.addEventListener("change", apply);
  addEventListener("storage", apply);
}
