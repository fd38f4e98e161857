"""What the doctor finds, and the checks that it makes of every robot."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy


class Finding(NamedTuple):
    """The result of one check. `good` is None if it could not be made."""

    subject: str
    good: bool | None
    text: str


def source_finding(node: Node, subject: str, topic: str, kind: type) -> Finding:
    """Whether someone publishes that type there."""
    topic = node.resolve_topic_name(topic)
    return _endpoints(subject, topic, node.get_publishers_info_by_topic(topic), kind)


def rate_finding(subject: str, arrivals: Sequence[float], timeout: float) -> Finding:
    """Whether messages came often enough, on the steady clock."""
    if len(arrivals) < 2:
        return Finding(subject, False, "too few messages came to tell")
    gaps = np.diff(arrivals)
    longest = max(gaps.max(), time.monotonic() - arrivals[-1])
    text = f"{1 / gaps.mean():.0f} Hz; longest gap {longest:.3f} s, of {timeout:g} s allowed"
    return Finding(subject, bool(longest < timeout), text)


def command_findings(node: Node, topic: str, kind: type, commander: str) -> Iterator[Finding]:
    """Whether the driver would hear the node named `commander`, and no other."""
    topic = node.resolve_topic_name(topic)
    listeners = node.get_subscriptions_info_by_topic(topic)
    yield _endpoints("command topic", topic, listeners, kind)
    latched = DurabilityPolicy.TRANSIENT_LOCAL
    deaf = [info.node_name for info in listeners if info.qos_profile.durability == latched]
    text = f"{', '.join(deaf)} hears only latched publishers" if deaf else "compatible"
    yield Finding("QoS", not deaf if listeners else None, text if listeners else "no listener")
    senders = [info.node_name for info in node.get_publishers_info_by_topic(topic)]
    alone = len(senders) <= 1 and all(name.startswith(commander) for name in senders)
    yield Finding("other commanders", alone, "none" if alone else ", ".join(senders))


def _endpoints(subject: str, topic: str, peers: list[Any], kind: type) -> Finding:
    wanted = f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"
    if not peers:
        return Finding(subject, False, f"nobody is on {topic}")
    for peer in peers:
        if peer.topic_type != wanted:
            return Finding(subject, False, f"{topic} is {peer.topic_type}, and must be {wanted}")
    return Finding(subject, True, f"{topic}: {', '.join(peer.node_name for peer in peers)}")
