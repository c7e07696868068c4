"""Which shapes each output and answer has."""

from placerd.model.outputs import answers, assignments, daemon, published

OUTPUTS: dict[str, tuple[type, ...]] = {
    "decision": (published.Decision, published.InvalidDecision),
    "change": (published.Change,),
    "preview": (published.Decision, published.Change, published.InvalidDecision),
    "ack": (published.Ack,),
    "risk": (published.RiskOutput,),
    "dead_letter": (published.DeadLetter,),
}
"""Each type's shapes, the usual one first."""

REPLIES: dict[str, type] = {
    "refusal": answers.Refusal,
    "assignments": assignments.Assignments,
    "health": daemon.Probe,
    "status": daemon.DaemonStatus,
    "decisions": daemon.RecentDecisions,
}
"""What only the HTTP routes say."""

DESCRIPTIONS = {"preview": "What a dry run would have decided. Agents ignore it."}
"""For a type that borrows the shapes of another."""

ANSWERS: dict[str, type] = {
    "query.nodes": answers.NodesAnswer,
    "query.workloads": answers.WorkloadsAnswer,
    "query.config": answers.ConfigAnswer,
    "query.history": answers.HistoryAnswer,
    "query.marks": answers.MarksAnswer,
    "query.plan": answers.PlanAnswer,
    "query.usage": answers.UsageAnswer,
    "query.domains": answers.DomainsAnswer,
    "query.simulate": answers.SimulateAnswer,
    "query.fail": answers.FailAnswer,
    "query.explain": answers.ExplainAnswer,
    "query.risks": answers.RisksAnswer,
    "query.rules": answers.RulesAnswer,
}
