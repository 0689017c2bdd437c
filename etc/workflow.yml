# A sweep from matrix to sbatch. Until the repository variable NODESLOT_ENABLED is "true", it sends
# nodeslot no count and no score. Both runners need nodeslot-ci or Slurm's commands, as marked.
name: Sweep
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  plan:
    runs-on: [self-hosted, linux] # any runner with nodeslot-ci
    outputs:
      rows: ${{ steps.rows.outputs.rows }}
    steps:
      - uses: actions/checkout@v4
      - id: rows
        env:
          ENABLED: ${{ vars.NODESLOT_ENABLED }}
          # Through the environment, so that a label is never read as shell code.
          LABELS: ${{ toJSON(github.event.pull_request.labels.*.name) }}
        run: |
          if [ "$ENABLED" = true ]; then
            # --strict, because NODE_COUNT sizes the job and an estimate must not.
            rows=$(nodeslot-ci matrix ci/matrix.json --strict \
              --runners ci/runners.yaml --recipes ci/recipes \
              --priority-policy ci/ci-priority.yaml \
              --event-name "$GITHUB_EVENT_NAME" --labels-json "$LABELS")
          else
            rows=$(jq -c . ci/matrix.json)
          fi
          echo "rows=$rows" >> "$GITHUB_OUTPUT"

  bench:
    needs: plan
    strategy:
      fail-fast: false
      matrix:
        row: ${{ fromJSON(needs.plan.outputs.rows) }}
    runs-on: ${{ matrix.row.runner }} # a runner on the cluster's login node
    # Time in Slurm's queue counts against this.
    timeout-minutes: 1440
    env:
      NODE_COUNT: ${{ vars.NODESLOT_ENABLED == 'true' && matrix.row.node-count || '' }}
      NODESLOT_SCORE: ${{ vars.NODESLOT_ENABLED == 'true' && matrix.row.priority || '' }}
      NODESLOT_LABELS: ${{ toJSON(github.event.pull_request.labels.*.name) }}
    steps:
      - uses: actions/checkout@v4
      - run: sbatch --wait --job-name="$RUNNER_NAME" ci/job.sh
