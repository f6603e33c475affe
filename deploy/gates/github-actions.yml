# Copy to .github/workflows/. The job fails unless the stage passes, and its summary says why.
name: cache gate
on:
  workflow_dispatch:
    inputs:
      stage:
        description: The stage of the rollout
        required: true
permissions: {}
jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    env:
      SHADOWD_URL: ${{ vars.SHADOWD_URL }}
      SHADOWD_READ_TOKEN: ${{ secrets.SHADOWD_READ_TOKEN }}
      STAGE: ${{ inputs.stage }}
    steps:
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false
      # SHADOWD_MODULE is where you keep shadowd, with a version: HOST/PATH/cmd/shadowd@v1.0.0.
      - run: go install "$SHADOWD_MODULE"
        env:
          SHADOWD_MODULE: ${{ vars.SHADOWD_MODULE }}
      - run: shadowd gate --wait=30m --markdown -- "$STAGE" >> "$GITHUB_STEP_SUMMARY"
