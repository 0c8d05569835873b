"""A program that exists only as a symbol file, and so crashes in any way at almost no cost."""

import base64
import hashlib
import json
import struct
import uuid

BASE, STACK, FUNCTION_SIZE = 0x400000, 0x7000_0000, 0x40


class Program:
    def __init__(self, name, functions, build=""):
        self.name = name
        self.offsets = {f: FUNCTION_SIZE * (i + 1) for i, f in enumerate(functions)}
        build_id = hashlib.sha256(f"{name}{build}".encode()).digest()[:20]
        self.code_id = build_id.hex()
        self.debug_id = uuid.UUID(bytes_le=build_id[:16]).hex.upper() + "0"

    def symbols(self):
        lines = [f"MODULE Linux x86_64 {self.debug_id} {self.name}", f"INFO CODE_ID {self.code_id}"]
        lines.append("FILE 0 main.cc")
        for function, at in self.offsets.items():
            lines += [
                f"FUNC {at:x} {FUNCTION_SIZE:x} 0 {function}",
                f"{at:x} {FUNCTION_SIZE:x} 1 0",
            ]
        size = FUNCTION_SIZE * (len(self.offsets) + 1)
        lines.append(f"STACK CFI INIT 0 {size:x} .cfa: $rsp 8 + .ra: .cfa -8 + ^")
        return "\n".join([*lines, ""]).encode()

    def snapshot(self, stack, time=None, signal=11, os="linux", **annotations):
        """`stack` names functions, innermost first."""
        pc, *returns = (BASE + self.offsets[function] + 0x10 for function in stack)
        memory = base64.b64encode(struct.pack(f"<{len(stack)}Q", *returns, 0)).decode()
        size = FUNCTION_SIZE * (len(self.offsets) + 1)
        module = {"path": f"/opt/{self.name}", "base": BASE, "size": size, "build_id": self.code_id}
        snapshot = {
            "snapshot": 1,
            "arch": "amd64",
            "os": os,
            "signal": {"number": signal, "code": 1, "address": 8},
            "threads": [{"id": 1, "crashed": True, "registers": {"rip": pc, "rsp": STACK}}],
            "memory": [{"address": STACK, "base64": memory}],
            "modules": [module],
            "annotations": annotations,
        }
        return json.dumps(snapshot | ({"time": time} if time else {})).encode()
