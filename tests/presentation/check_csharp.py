"""The C# client, by the commands of its page. `make test-csharp` runs it, since it needs Java and .NET."""

from tests.presentation.test_clients import CSHARP, check_client


def test_a_generated_csharp_client_uploads_waits_and_reads_the_result(server, tmp_path):
    check_client(CSHARP, server, tmp_path)
