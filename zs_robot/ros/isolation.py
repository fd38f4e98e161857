"""Keeps simulated nodes away from real robots."""

import os
import random

_PEER_SETTINGS = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER")
_DOMAINS = range(1, 102)  # those whose ports are clear of Linux's ephemeral ones


def loopback_settings() -> dict[str, str]:
    """The environment variables that keep DDS on this machine."""
    settings = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    if os.environ.get("ROS_DISTRO") == "humble":
        settings["ROS_LOCALHOST_ONLY"] = "1"
    return settings | {name: "" for name in _PEER_SETTINGS if name in os.environ}


def private_settings() -> dict[str, str]:
    """The loopback settings, and a random DDS domain other than the user's own."""
    taken = os.environ.get("ROS_DOMAIN_ID")
    domain = random.SystemRandom().choice([str(n) for n in _DOMAINS if str(n) != taken])
    return loopback_settings() | {"ROS_DOMAIN_ID": domain}
