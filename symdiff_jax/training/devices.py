"""Data parallelism: each device of each host holds the weights and takes a share of a batch."""

import contextlib
import functools
import ipaddress
import socket
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from symdiff_jax.support.errors import InputError


def join_hosts(coordinator: str, num_hosts: int | None, host: int | None) -> None:
    """Call it before any computation. Under Slurm and Open MPI, the two numbers may be None."""
    try:
        jax.distributed.initialize(
            coordinator, num_hosts, host, coordinator_bind_address=bind_address(coordinator)
        )
    except (ValueError, RuntimeError, OSError) as error:
        raise InputError(f"cannot join the other hosts: {error}") from error


def bind_address(coordinator: str) -> str:
    """Where the first host listens: on the given address alone, if the others can reach that.

    Many nodes map their own name to loopback. Which address the others know it by is then unknown.
    """
    name, _, port = coordinator.rpartition(":")
    with contextlib.suppress(ValueError):
        ipaddress.ip_address(name.strip("[]"))
        return coordinator
    found = (ipaddress.ip_address(info[4][0]) for info in socket.getaddrinfo(name, port))
    if name == "localhost" or not any(address.is_loopback for address in found):
        return coordinator
    return f"[::]:{port}"


def is_leader() -> bool:
    """Whether this is the process that writes logs and exports."""
    return jax.process_index() == 0


def own_share(batch_size: int) -> range:
    """The places in each batch whose problems this host makes."""
    if batch_size % jax.device_count():
        raise InputError(
            f"batch_size ({batch_size}) must be a multiple of the {jax.device_count()} devices"
        )
    size = batch_size // jax.process_count()
    return range(size * jax.process_index(), size * (jax.process_index() + 1))


def replicate(tree: Any) -> Any:
    """Copies arrays that all hosts hold alike to every device."""
    return _place(jax.device_get(tree))


def shard_steps(batches: Any) -> Any:
    """Joins the hosts' shares of (steps, problems, ...) arrays, split over devices by problem."""
    return _place(batches, None, "problems")


def on_any_host(*flags: bool) -> Array:
    """Each flag's `or` over the hosts. Like all device work, it waits only when it is read."""
    return _any(_place(np.tile(flags, (jax.local_device_count(), 1)), "problems"))


@jax.jit
def _any(flags: Array) -> Array:
    return flags.any(axis=0)


def _place(tree: Any, *axes: str | None) -> Any:
    sharding = NamedSharding(Mesh(np.array(jax.devices()), "problems"), PartitionSpec(*axes))
    return jax.tree.map(functools.partial(jax.make_array_from_process_local_data, sharding), tree)
