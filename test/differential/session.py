"""One psql connection to the server that the PG* variables name."""
import subprocess
import time
from threading import Timer

END_OF_RESULT = "-- end of result"
# No SQLSTATE is in lower case.
CONNECTION_LOST = "lost"


class ServerError(Exception):
    def __init__(self, sqlstate: str, message: str) -> None:
        super().__init__(message)
        self.sqlstate = sqlstate


class Session:
    def __init__(self, timeout: int) -> None:
        """Gives each statement so many seconds, and as many again to heed its cancellation."""
        self.timeout = timeout
        for _ in range(300):  # the server may be recovering from a crash
            if subprocess.run(["pg_isready", "-q"]).returncode != 1:
                break
            time.sleep(0.2)
        self.psql = subprocess.Popen(["psql", "-XAtq", "-P", r"null=\N"], encoding="utf-8", errors="replace",
                                     stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.run(f"SET client_encoding = UTF8; SET statement_timeout = '{timeout}s'")

    def run(self, statement: str) -> list[str]:
        """The statement's rows, with any warnings among them."""
        assert self.psql.stdin and self.psql.stdout
        lines: list[str] = []
        watchdog = Timer(2 * self.timeout, self.psql.kill)
        watchdog.start()
        try:
            print(f"{statement};\n\\echo {END_OF_RESULT} :SQLSTATE", file=self.psql.stdin, flush=True)
            for line in self.psql.stdout:
                if not line.startswith(END_OF_RESULT):
                    lines.append(line[:-1])
                elif (sqlstate := line.split()[-1]) == "00000":
                    return lines
                else:
                    raise ServerError(sqlstate, "\n".join(lines))
        finally:
            watchdog.cancel()
        raise ServerError(CONNECTION_LOST, "\n".join(["the server crashed or hung", *lines[-9:]]))

    def run_all(self, statements: list[str]) -> list[str]:
        return [row for statement in statements for row in self.run(statement)]

    def close(self) -> None:
        self.psql.kill()
        self.psql.wait()
