"""Joins the findings of a suite's nox sessions or tox environments, so that one cause is one finding."""

from collections.abc import Mapping
from dataclasses import replace

from gpu_matrix.judge.finding import Finding


def _is_same_cause(one: Finding, other: Finding) -> bool:
    if (one.kind, one.axis, one.known_reason) != (other.kind, other.axis, other.known_reason):
        return False
    if one.rule and other.rule and one.rule != other.rule:
        return False
    if one.site and one.site == other.site:
        return True
    return not (one.tests or other.tests) or not set(one.tests).isdisjoint(other.tests)


def join_sessions(findings_by_session: Mapping[str, list[Finding]]) -> list[Finding]:
    """Returns each cause once, saying which sessions show it. The mapping holds every session that ran."""
    joined: list[Finding] = []
    for session, findings in findings_by_session.items():
        for finding in findings:
            earlier = (each for each in joined if session not in each.sessions)
            same = next((each for each in earlier if _is_same_cause(each, finding)), None)
            if same is None:
                joined.append(replace(finding, sessions=[session]))
                continue
            same.sessions.append(session)
            same.tests = list(dict.fromkeys([*same.tests, *finding.tests]))
            same.cells = [*same.cells, *finding.cells]
    for finding in joined:
        sentence = f"It shows in {', '.join(finding.sessions)}"
        if clean := [session for session in findings_by_session if session not in finding.sessions]:
            sentence += f", and not in {', '.join(clean)}"
        finding.explanation = [*finding.explanation, f"{sentence}."]
    return joined
