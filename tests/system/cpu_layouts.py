"""Where cores and minidumps keep each CPU's registers, stated apart from arch/ to check it."""

import struct
from dataclasses import dataclass


@dataclass(frozen=True)
class Context:
    processor: int
    flags: int
    size: int
    fields: str  # as `struct` spells them: the flags, then the registers
    registers: list

    def pack(self, order, values):
        numbers = (values.get(name, 0) for name in self.registers)
        return struct.pack(order + self.fields, self.flags, *numbers).ljust(self.size, b"\0")


@dataclass(frozen=True)
class Cpu:
    name: str
    machine: int
    word_size: int
    pc: str
    sp: str
    registers: list  # in the order of NT_PRSTATUS
    contexts: tuple = ()  # the usual one first


def numbered(prefix, count, start=0):
    return [f"{prefix}{n}" for n in range(start, count)]


# fmt: off
AMD64 = [
    "r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10", "r9", "r8", "rax", "rcx", "rdx", "rsi",
    "rdi", "orig_rax", "rip", "cs", "eflags", "rsp",
]
AMD64_CONTEXT = [
    "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", *numbered("r", 16, 8), "rip",
]
X86 = [
    "ebx", "ecx", "edx", "esi", "edi", "ebp", "eax", "ds", "es", "fs", "gs", "orig_eax", "eip",
    "cs", "eflags", "esp",
]
X86_CONTEXT = ["edi", "esi", "ebx", "edx", "ecx", "eax", "ebp", "eip", "cs", "eflags", "esp"]
ARM64 = [*numbered("x", 29), "fp", "lr", "sp", "pc"]
ARM = [*numbered("r", 13), "sp", "lr", "pc", "cpsr"]
MIPS = [*numbered("r", 32), "lo", "hi", "pc"]
MIPS_CONTEXT = [*numbered("r", 32), "pc"]
PPC = [*numbered("r", 32), "pc", "msr", "orig_r3", "ctr", "lr"]
PPC_CONTEXT = ["pc", "msr", *numbered("r", 32), "cr", "xer", "lr", "ctr"]
RISCV = [
    "pc", "ra", "sp", "gp", "tp", *numbered("t", 3), "s0", "s1", *numbered("a", 8),
    *numbered("s", 12, 2), *numbered("t", 7, 3),
]

CPUS = {cpu.name: cpu for cpu in [
    Cpu("amd64", 62, 8, "rip", "rsp", AMD64, (
        Context(9, 0x100003, 1232, "48xI68x17Q", AMD64_CONTEXT),
        Context(9, 0x100043, 1232 + 832, "48xI68x17Q", AMD64_CONTEXT),  # with extended state
    )),
    Cpu("x86", 3, 4, "eip", "esp", X86, (
        Context(0, 0x10003, 716, "I152x11I", X86_CONTEXT),
        Context(0, 0x10043, 716 + 832, "I152x11I", X86_CONTEXT),
    )),
    Cpu("arm64", 183, 8, "pc", "sp", ARM64, (
        Context(12, 0x400003, 912, "I4x33Q", ARM64),
        Context(0x8003, 0x80000002, 796, "Q33Q", ARM64),  # Breakpad's old one
    )),
    Cpu("arm", 40, 4, "pc", "sp", ARM, (Context(5, 0x40000002, 368, "I17I", ARM),)),
    Cpu("mips", 8, 4, "pc", "r29", [*numbered("padding", 6), *MIPS], (
        Context(1, 0x40002, 600, "I4x32Q48xQ", MIPS_CONTEXT),
    )),
    Cpu("mips64", 8, 8, "pc", "r29", MIPS, (
        Context(0x8004, 0x80002, 600, "I4x32Q48xQ", MIPS_CONTEXT),
        Context(0x8004, 0x80002, 640, "Q32Q72xQ", MIPS_CONTEXT),  # Crashpad's
        Context(1, 0x40002, 600, "I4x32Q48xQ", MIPS_CONTEXT),  # Breakpad's, before it had a name
    )),
    Cpu("ppc", 20, 4, "pc", "r1", PPC, (Context(3, 0x20000001, 1004, "I38I", PPC_CONTEXT),)),
    Cpu("ppc64", 21, 8, "pc", "r1", PPC, (Context(0x8002, 0x1000001, 1160, "Q38Q", PPC_CONTEXT),)),
    Cpu("riscv64", 243, 8, "pc", "sp", RISCV, (Context(0x8006, 0x8000001, 528, "I4x32Q", RISCV),)),
    Cpu("s390x", 22, 8, "pc", "r15", ["pswm", "pc", *numbered("r", 16)]),
]}
# fmt: on
