# Copy to .github/workflows/fix.yml. A failing pull request gets suggestions or a patch, and a
# failing push to main gets a pull request with the fix.
name: Fix failing tests

on:
  pull_request:
  push:
    branches: [main]

env:
  # Set this to your copy of pytest-lats: git+https://HOST/OWNER/pytest-lats@COMMIT
  PYTEST_LATS: ${{ vars.PYTEST_LATS }}

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  # Runs the project's code, so its token can only read.
  search:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.event.pull_request.head.sha || github.sha }}
          persist-credentials: false
          # Recently changed lines are suspected first, and a patch that undoes one gets a warning.
          # The default clone has one commit, so nothing in it is a change.
          fetch-depth: 20
      # Candidates are confined with user namespaces, which Ubuntu 24.04 refuses by default.
      - name: Allow user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install the project and pytest-lats
        run: pip install -e . "${PYTEST_LATS:?Set PYTEST_LATS at the top of this workflow}"
      - name: Run the tests, and search where they fail
        run: pytest --lats-fill --lats-report="$RUNNER_TEMP/lats/report.json"
        env:
          # With no key, as for forks and Dependabot, only small edits are tried.
          LATS_MODEL: ${{ secrets.LATS_API_KEY && vars.LATS_MODEL || 'none' }}
          LATS_BASE_URL: ${{ vars.LATS_BASE_URL }}
          LATS_API_KEY: ${{ secrets.LATS_API_KEY }}
      - uses: actions/upload-artifact@v6
        id: upload
        if: ${{ !cancelled() }}
        with:
          name: lats-report
          path: ${{ runner.temp }}/lats/report.json
          if-no-files-found: ignore
          overwrite: true
    outputs:
      report: ${{ steps.upload.outputs.artifact-id }}

  # Can write, so it checks nothing out and runs none of the project's code.
  # It runs after a green search too, to withdraw a proposal that is no longer needed.
  propose:
    needs: search
    if: ${{ !cancelled() && needs.search.outputs.report }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write # read is enough without --pull-request
      pull-requests: write
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install pytest-lats
        run: pip install "${PYTEST_LATS:?Set PYTEST_LATS at the top of this workflow}"
      - uses: actions/download-artifact@v7
        with:
          name: lats-report
          path: ${{ runner.temp }}/lats
      - name: Propose the fix
        run: pytest-lats propose "$RUNNER_TEMP/lats/report.json" --patch proposal.patch ${OPEN:+--pull-request}
        env:
          GITHUB_TOKEN: ${{ github.token }}
          OPEN: ${{ github.event_name == 'push' && 'yes' || '' }}
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: lats-patch
          path: proposal.patch
          if-no-files-found: ignore
          overwrite: true
