"""Measures the prompts that a real model would receive per scenario turn and per booked deal."""

import asyncio
import statistics
from collections import Counter, defaultdict
from itertools import pairwise

from benchmarks import deal_cost
from benchmarks.report import Measurement
from tests.support.memory import calculate_shared_prefix_ratio
from zagent.replay.library import read_script, scripts_in
from zagent.replay.process import create_temporary_settings, start_process
from zagent.replay.runner import ReplayOptions, replay_script
from zagent.settings import Settings
from zagent.store.core import runs


def encode_prompt(run):
    parts = (run.input["instructions"], run.input["stable"], run.input["fresh"])
    return "".join([*parts, *run.input["tool_results"]]).encode()


def iter_silent_call_counts(calls):
    """For each reply, yield the number of persona calls that ended before its first token."""
    silent_call_count = 0
    for run in calls:
        if run.role == "persona" and run.outcome != "error":
            silent_call_count = silent_call_count if run.input["tool_results"] else 0
            if run.output["text"]:
                yield silent_call_count
            silent_call_count += 1


async def measure_scenario_prompts():
    """Measure model calls, prompt size and shared prompt prefix per turn."""
    turn_count, calls, silent_call_counts, prefix_ratios = 0, [], [], []
    with create_temporary_settings(Settings()) as settings:
        async with start_process(settings) as process:
            for script in map(read_script, scripts_in()):
                result = await replay_script(process, script, ReplayOptions())
                assert result.ok, result.failures
                script_runs = [
                    run
                    for run in await process.read(runs.list_room_runs, result.room)
                    if "fresh" in run.input
                ]
                turn_count += result.turns
                calls += script_runs
                silent_call_counts += iter_silent_call_counts(script_runs)
                prompts_by_agent = defaultdict(list)
                for run in script_runs:
                    prompts_by_agent[run.role, run.side].append(encode_prompt(run))
                for prompts in prompts_by_agent.values():
                    prefix_ratios += (
                        calculate_shared_prefix_ratio(pair) for pair in pairwise(prompts)
                    )
    yield Measurement(
        "Other model calls before a reply's first token, at most", f"{max(silent_call_counts)}"
    )
    yield Measurement("Model calls a turn", f"{len(calls) / turn_count:.1f}")
    yield Measurement(
        "Prompt bytes a turn, all calls",
        f"{sum(len(encode_prompt(run)) for run in calls) / turn_count:,.0f}",
    )
    mean_ratio = statistics.mean(prefix_ratios)
    label = "Share of a prompt that repeats the prefix of that agent's last"
    yield Measurement(label, f"{mean_ratio:.0%}", "", "≥ 80%", mean_ratio >= 0.8)


def format_role_totals(counts_by_role):
    counts = Counter(counts_by_role)
    details = ", ".join(f"{role} {count:,}" for role, count in counts.most_common())
    return f"{counts.total():,} ({details})"


async def measure_deal_prompts():
    """Measure model calls and prompt bytes, tool schemas included, per booked deal.

    On a busy server, other rooms keep each role's tools and instructions in the provider's cache.
    """
    for name, channel_type in (("chat", deal_cost.ChatChannel), ("email", deal_cost.EmailChannel)):
        prompts = await asyncio.to_thread(deal_cost.book_deal, channel_type)
        label = f"A deal booked by {name}"
        yield Measurement(
            f"{label}: model calls", format_role_totals(prompt.role for prompt in prompts)
        )
        yield Measurement(
            f"{label}: prompt bytes", f"{sum(len(prompt.content) for prompt in prompts):,}"
        )
        for server_load, is_busy in (("an idle", False), ("a busy", True)):
            byte_counts = deal_cost.count_uncached_bytes(prompts, is_static_part_cached=is_busy)
            yield Measurement(
                f"{label}: uncached prompt bytes on {server_load} server",
                format_role_totals(byte_counts),
            )
