"""The CPUs that tests build for, with Debian's cross compilers, and how to run what they build."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Target:
    name: str
    cpu: str  # as a report's `cpu_arch` spells it
    triple: str  # the compiler's prefix
    qemu: str | None  # None for what an amd64 machine runs itself
    word_size: int
    byte_order: str = "little"

    def tool(self, name: str) -> str:
        """The target's `gcc`, `g++`, `objdump` and so on."""
        return f"{self.triple}-{name}"

    @property
    def sysroot(self) -> Path:
        return Path("/" if self.name == "amd64" else f"/usr/{self.triple}")

    @property
    def libraries(self) -> Path:
        """The folder that holds libc, libstdc++ and libgcc."""
        return self.sysroot / (f"usr/lib/{self.triple}" if self.name == "amd64" else "lib")

    @property
    def link_flags(self) -> list[str]:
        """x86 runs natively, so it has to be told where its cross libraries are."""
        if self.name != "x86":
            return []
        loader = self.libraries / "ld-linux.so.2"
        return [f"-Wl,--dynamic-linker={loader},--disable-new-dtags,-rpath={self.libraries}"]

    @property
    def runner(self) -> list[str]:
        """What goes before a program's path to run it."""
        return [self.qemu, "-L", str(self.sysroot)] if self.qemu else []


TARGETS = {
    target.name: target
    for target in [
        Target("amd64", "amd64", "x86_64-linux-gnu", None, 8),
        Target("x86", "x86", "i686-linux-gnu", None, 4),
        Target("arm64", "arm64", "aarch64-linux-gnu", "qemu-aarch64", 8),
        Target("arm", "arm", "arm-linux-gnueabihf", "qemu-arm", 4),
        Target("mips", "mips", "mips-linux-gnu", "qemu-mips", 4, "big"),
        Target("mipsel", "mips", "mipsel-linux-gnu", "qemu-mipsel", 4),
        Target("mips64el", "mips64", "mips64el-linux-gnuabi64", "qemu-mips64el", 8),
        Target("ppc", "ppc", "powerpc-linux-gnu", "qemu-ppc", 4, "big"),
        Target("ppc64", "ppc64", "powerpc64-linux-gnu", "qemu-ppc64", 8, "big"),
        Target("ppc64le", "ppc64", "powerpc64le-linux-gnu", "qemu-ppc64le", 8),
        Target("riscv64", "riscv64", "riscv64-linux-gnu", "qemu-riscv64", 8),
        Target("s390x", "s390x", "s390x-linux-gnu", "qemu-s390x", 8, "big"),
    ]
}
