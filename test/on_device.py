"""The same random numbers on the host and on a device, so that simulations can be compared."""

from zs_robot.namespaces import Namespace, TorchNamespace, on_host


class _Placed:
    def __init__(self, xp, rng):
        self._xp, self._rng = xp, rng

    def __getattr__(self, name):
        draw = getattr(self._rng, name)
        return lambda *parts, **size: self._xp.place(draw(*map(on_host, parts), **size))


def share_draws(monkeypatch):
    """Let every namespace draw NumPy's random numbers, and for every row."""
    monkeypatch.setattr(TorchNamespace, "generator", lambda xp, rng: _Placed(xp, rng))
    monkeypatch.setattr(Namespace, "any_possible", TorchNamespace.any_possible)
    monkeypatch.setattr(Namespace, "possible_rows", TorchNamespace.possible_rows)
