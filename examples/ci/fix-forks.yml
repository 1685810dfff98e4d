# Copy to .github/workflows/fix-forks.yml, beside fix.yml. A fork's pull request has a read-only
# token there, so its report is posted from here, with the default branch's workflow and token.
name: Propose fixes to forks

on:
  workflow_run:
    workflows: [Fix failing tests]
    types: [completed]

env:
  # Set this to your copy of pytest-lats: git+https://HOST/OWNER/pytest-lats@COMMIT
  PYTEST_LATS: ${{ vars.PYTEST_LATS }}

permissions: {}

concurrency:
  group: >-
    ${{ github.workflow }}-${{ github.event.workflow_run.head_repository.full_name }}-${{
    github.event.workflow_run.head_branch }}

jobs:
  # The report is a stranger's: it is unpacked outside the workspace, and only read.
  propose:
    if: >-
      github.event.workflow_run.event == 'pull_request'
      && github.event.workflow_run.head_repository.full_name != github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      actions: read
      contents: read
      pull-requests: write
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install pytest-lats
        run: pip install "${PYTEST_LATS:?Set PYTEST_LATS at the top of this workflow}"
      - uses: actions/download-artifact@v7
        id: download
        continue-on-error: true # a run that was cancelled, or failed to install, has no report
        with:
          name: lats-report
          path: ${{ runner.temp }}/lats
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Propose the fix
        if: steps.download.outcome == 'success'
        run: pytest-lats propose "$RUNNER_TEMP/lats/report.json" --patch proposal.patch
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: lats-patch
          path: proposal.patch
          if-no-files-found: ignore
          overwrite: true
