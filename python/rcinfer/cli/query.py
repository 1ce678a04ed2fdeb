"""Show posteriors, or the most probable states."""

import argparse

import rcinfer as rc
from rcinfer._text import columns, weight
from rcinfer.cli import options


def register(subparsers: options.Subparsers) -> None:
    parser = options.add_command(subparsers, "query", __doc__)
    options.add_variables(parser, "every unobserved variable")
    options.add_evidence(parser)
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--mpe", action="store_true", help="the most probable state of everything")
    kind.add_argument("--mmap", action="store_true", help="the same, with the others summed out")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    if args.mmap and not args.variables:
        raise rc.ArgumentError("--mmap needs at least one VARIABLE")
    with options.open_engine(args) as engine:
        model = engine.model
        evidence = options.evidence(args, model)
        asked = options.asked(args, model)
        if args.mmap:
            _show_assignment(engine.marginal_map(asked, evidence=evidence), args.json)
        elif args.mpe:
            states, log_weight = engine.mpe(evidence=evidence)
            shown = {variable: states[variable] for variable in asked or states}
            _show_assignment(rc.Assignment(shown, log_weight), args.json)
        else:
            asked = asked or [variable for variable in model.variables if variable not in evidence]
            _show_marginals(engine.marginals(asked, evidence=evidence), args.json)


def _show_assignment(best: rc.Assignment, as_json: bool) -> None:
    if as_json:
        options.print_json(best._asdict())
    else:
        print(columns([(str(name), str(state)) for name, state in best.states.items()]))
        print(f"\nweight with the evidence: {weight(best.log_weight)}")


def _show_marginals(marginals: rc.Marginals, as_json: bool) -> None:
    if as_json:
        options.print_json(
            {"log_evidence": marginals.log_evidence, "marginals": marginals.to_dict()}
        )
    else:
        print(marginals.to_text())
