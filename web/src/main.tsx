import { render } from "preact";
import { Workspace } from "./files/workspace";
import { App } from "./ui/App";
import "./styles/base.css";
import "./styles/frame.css";
import "./styles/functions.css";
import "./styles/code.css";
import "./styles/charts.css";
import "./styles/graph.css";

render(<App workspace={new Workspace()} />, document.body);
