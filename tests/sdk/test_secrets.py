from tests.sdk import secrets


def test_secrets_are_masked_for_people_and_whole_for_tasks(project):
    secrets.check_that_secrets_are_masked_for_people_and_whole_for_tasks(project)
