"""The errors for a name that Airflow has and the SDK lacks."""


class NotProvided(AttributeError):
    """`hasattr` sees a plain missing attribute. If it ends a file's loading, the file needs Airflow."""

    def __init__(self, what: str) -> None:
        super().__init__(not_provided(what))
        self.what = what


def not_provided(what: str) -> str:
    return (
        f"{what} is not part of dagctl's builtin runtime. To run this file on Airflow's own SDK, install "
        "dagctl[airflow] and the providers that it uses, and import them at the top of the file."
    )
