# Reviews each pull request's preview, and fails on an error.
# It must be in the repository root's .github folder. Of the secrets named below, set those of your
# Pulumi backend and your cloud.
name: gpupools
on: pull_request
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: gpupools-${{ github.ref }}
  cancel-in-progress: true
jobs:
  review:
    runs-on: ubuntu-24.04
    env:
      STACK: dev
    defaults:
      run:
        working-directory: . # The folder of Pulumi.yaml.
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - run: gpupools check --format github
      # With no command, this installs Pulumi and logs in nowhere.
      - uses: pulumi/actions@v7
        with:
          pulumi-version: ^3
      - name: Install Huawei Cloud's plugin
        # Only where requirements.txt asks for gpupools[cce]. This plugin does not download by itself.
        run: |
          version=$(pip show pulumi-huaweicloud 2> /dev/null | sed -n 's/^Version: //p') || true
          if [ -n "$version" ]; then
            pulumi plugin install resource huaweicloud "$version" \
              --server "https://github.com/huaweicloud/pulumi-huaweicloud/releases/download/v$version"
          fi
      - name: Preview
        # A fork's pull request gets no secrets, so it stops at the check above.
        if: github.event.pull_request.head.repo.full_name == github.repository
        id: preview
        # The review reports a failed preview, and fails the job.
        continue-on-error: true
        run: |
          : > plan.json
          pulumi login ${BACKEND:+"$BACKEND"}
          # The comment quotes no error, so a failed preview runs again for this log.
          pulumi preview --stack "$STACK" --json --show-sames > plan.json || pulumi preview --stack "$STACK"
        env:
          # A self-managed backend, such as s3://BUCKET. Without it: Pulumi.yaml's, or Pulumi Cloud.
          BACKEND: ${{ secrets.PULUMI_BACKEND_URL || vars.PULUMI_BACKEND_URL }}
          # For a backend in S3, or in OSS or OBS through their S3 interface.
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
          ALICLOUD_ACCESS_KEY: ${{ secrets.ALICLOUD_ACCESS_KEY }}
          ALICLOUD_SECRET_KEY: ${{ secrets.ALICLOUD_SECRET_KEY }}
          HW_ACCESS_KEY: ${{ secrets.HW_ACCESS_KEY }}
          HW_SECRET_KEY: ${{ secrets.HW_SECRET_KEY }}
      - name: Review
        if: steps.preview.outcome != 'skipped'
        run: |
          status=0
          gpupools review plan.json > review.md || status=$?
          if [ -s review.md ]; then
            cat review.md >> "$GITHUB_STEP_SUMMARY"
            gh pr comment "$PULL_REQUEST" --body-file review.md --edit-last --create-if-none
          fi
          exit "$status"
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
