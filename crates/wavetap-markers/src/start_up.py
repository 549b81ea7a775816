"""What a recorded interpreter runs in the place of `import sitecustomize`; see python.rs."""

import gc
import sys

TYPE_CHECKING = False  # Importing `typing` would slow every start.
if TYPE_CHECKING:

    def observe_torch(version: int, /) -> int: ...
    def collecting(generation: int, /) -> int: ...


def on_collection(phase: str, details: "dict[str, int]") -> None:
    collecting(details["generation"] if phase == "start" else -1)


class TorchWatcher:
    """Finds no module. The first import after PyTorch has loaded its library is its cue."""

    has_seen = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if not self.has_seen and "torch._C" in sys.modules and "torch.version" in sys.modules:
            self.has_seen = True
            text = getattr(sys.modules["torch.version"], "__version__", "")
            parts = [*text.replace("+", ".").split("."), "", ""][:3]
            major, minor, patch = (int(part) if part.isdecimal() else 0 for part in parts)
            observe_torch(major * 10000 + minor * 100 + patch)


def import_the_users_own(name: str) -> None:
    for finder in sys.meta_path:
        spec = finder.find_spec(name, None) if hasattr(finder, "find_spec") else None
        if spec is not None and spec.loader is not None and spec.origin != "built-in":
            from importlib.util import module_from_spec

            sys.modules[name] = module = module_from_spec(spec)
            try:
                spec.loader.exec_module(module)
            except BaseException:
                del sys.modules[name]
                raise
            return


# A later import of the name comes here again.
if not any(type(finder).__name__ == TorchWatcher.__name__ for finder in sys.meta_path):
    sys.meta_path.insert(0, TorchWatcher())
    gc.callbacks.append(on_collection)
    import_the_users_own("sitecustomize")

# `site` takes this to mean that there is none, and leaves what is in `sys.modules`.
raise ModuleNotFoundError("No module named 'sitecustomize'", name="sitecustomize")
