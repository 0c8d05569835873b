import "uplot/dist/uPlot.min.css";
import "./styles/theme.css";
import "./styles/controls.css";
import "./styles/layout.css";
import "./styles/data.css";
import "./styles/stack.css";
import { render } from "preact";
import { refresh } from "./api/load";
import { App } from "./app";
import { refuseStrayDrops } from "./ui/drop-zone";
import { startShortcuts } from "./ui/keys";
import { startRouting } from "./ui/router";
import { startTheme } from "./ui/theme";

startTheme();
startRouting();
startShortcuts();
refuseStrayDrops();
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) refresh();
});
render(<App />, document.getElementById("app") ?? document.body);
