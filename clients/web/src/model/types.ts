// The API's documents. `make lint` writes openapi.d.ts from api/native/openapi.json.
import type { components } from "./openapi";

type Schemas = components["schemas"];

export type Breakdown = Schemas["Breakdown"];
export type Change = Schemas["Change"];
export type Comparison = Schemas["Comparison"];
export type Crash = Schemas["Crash"];
export type CrashItem = Schemas["CrashItem"];
export type CrashList = Schemas["CrashList"];
export type Frame = Schemas["Frame"];
export type Group = Schemas["Group"];
export type GroupChange = Schemas["GroupChange"];
export type GroupPage = Schemas["GroupPage"];
export type GroupState = Schemas["GroupState"];
export type HistoryEntry = Schemas["HistoryEntry"];
export type Job = Schemas["Job"];
export type Module = Schemas["Module"];
export type NewToken = Schemas["NewToken"];
export type Problem = Schemas["Problem"];
export type Role = Schemas["Role"];
export type Session = Schemas["Session"];
export type SourceLink = Schemas["SourceLink"];
export type SymbolFile = Schemas["SymbolFile"];
export type SymbolList = Schemas["SymbolList"];
export type Thread = Schemas["Thread"];
export type Timeline = Schemas["Timeline"];
export type Usage = Schemas["Usage"];
export type Wanted = Schemas["MissingList"]["items"][number];
