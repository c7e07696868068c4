"""When fenced replicas must stop."""

from types import SimpleNamespace

import pytest

from placerd.client.agent.lease import Lease


def answer(lease, asked_at, safe_for_s, replace_after_s=120, took_s=0):
    told = SimpleNamespace(safe_for_s=safe_for_s, replace_after_s=replace_after_s)
    lease.take_answer(told, asked_at, asked_at + took_s)


@pytest.fixture
def lease():
    lease = Lease(stop_timeout_s=10)
    answer(lease, 0, 100)
    return lease


def test_the_later_deadline_counts_and_each_from_its_sending(lease):
    assert lease.deadline == (89, 99, 120)
    lease.take_heartbeat(sent_at=5, acknowledged_at=9)
    assert lease.deadline.kill_at == 124
    answer(lease, 50, 100, took_s=20)
    assert lease.deadline.kill_at == 149


def test_an_answer_without_a_promise_takes_none_back(lease):
    answer(lease, 10, 0)
    assert lease.deadline.kill_at == 99


def test_only_a_promise_that_still_stands_begins_it_again(lease):
    lease.take_heartbeat(sent_at=80, acknowledged_at=101)
    lease.take_heartbeat(sent_at=102, acknowledged_at=102)
    answer(lease, 103, 0)
    answer(lease, 20, 80, took_s=84)
    assert not lease.holds(104)
    answer(lease, 105, 1)
    assert lease.deadline.kill_at == 221


def test_a_lowered_delay_cuts_it_short(lease):
    lease.take_heartbeat(5, 5)
    answer(lease, 6, 0, replace_after_s=20)
    assert lease.deadline == (20, 24, 20)


def test_no_promise_outlasts_the_delay_of_a_node_that_is_not_ready(lease):
    lease.take_unready(10)
    lease.take_unready(50)
    answer(lease, 60, 150)
    assert lease.deadline.kill_at == 129


def test_the_next_agent_prolongs_what_it_finds(lease):
    after = Lease(stop_timeout_s=10)
    after.resume(lease.deadline)
    assert after.deadline == lease.deadline
    after.take_heartbeat(50, 50)
    assert (after.deadline.kill_at, after.was_promised) == (169, False)
