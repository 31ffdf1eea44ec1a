"""What to say to someone who types a flag of Miking CorePPL's `cppl`."""

_IN_INFER = "it is a field of a method given to `infer`"
_INSTEAD = {
    "--static-delay": "use --delay static, or nothing: delay is automatic",
    "--dynamic-delay": "use --delay dynamic, or nothing: delay is automatic",
    "--default-particles": "use --particles when you run the model",
    "--pmcmcParticles": "use --particles for each filter, and --iterations for their number",
    "--print-model": "use compile --emit transformed",
    "--test": "use check --test",
    "--no-print-samples": "leave it out: only --format cppl prints samples",
    "--print-accept-rate": "leave it out: the report has the acceptance rate",
    "--cps": "leave it out: a model is split only at its checkpoints",
    "--align": "leave it out: MCMC is always aligned",
    "--kernel": "leave it out: MCMC always uses the kernel of an assumeDrift",
    "--drift": "leave it out: step sizes are tuned",
    "--no-early-stop": _IN_INFER,
    "--subsample": _IN_INFER,
    "--subsample-size": _IN_INFER,
}


def advice(unknown: list[str]) -> str | None:
    flags = (argument.partition("=")[0] for argument in unknown)
    flag = next((flag for flag in flags if flag in _INSTEAD), None)
    return flag and f"{flag} is a flag of Miking CorePPL; here, {_INSTEAD[flag]}"
