name: parity
on: pull_request
permissions:
  contents: read
  pull-requests: write
jobs:
  parity:
    # For a GPU, name your own runner here, and give parity `--gpus all`, so that a missing GPU fails.
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/atenport/build
          key: atenport-${{ hashFiles('legacy/**', 'ported/**') }}
          restore-keys: atenport-
      # Outside a clone of atenport, install it here, and run `atenport parity` with these options.
      - run: pip install nox
      - run: nox -s parity -- --out report --junit report/parity.xml
        env:
          ATENPORT_CACHE_SIZE: 2G
      - name: Show the table
        if: ${{ !cancelled() && hashFiles('report/report.md') }}
        run: cat report/report.md >> "$GITHUB_STEP_SUMMARY"
      - name: Post the table
        # A fork's token cannot write.
        if: ${{ !cancelled() && hashFiles('report/report.md') && !github.event.pull_request.head.repo.fork }}
        run: gh pr comment "$NUMBER" --body-file report/report.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: parity
          path: report
