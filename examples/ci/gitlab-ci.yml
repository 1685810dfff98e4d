# Add to .gitlab-ci.yml. A merge request with failing tests gets a link to a verified patch.
# Set LATS_MODEL, LATS_BASE_URL and a masked LATS_API_KEY among the project's CI/CD variables.
pytest-lats:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    # Set this to your copy of pytest-lats: git+https://HOST/OWNER/pytest-lats@COMMIT
    PYTEST_LATS: ""
  script:
    - pip install -e . "${PYTEST_LATS:?Set PYTEST_LATS in this job}"
    - export LATS_MODEL="${LATS_MODEL:-none}"
    - pytest --lats-fill --lats-patch=lats.patch --lats-report=lats-report.json
  artifacts:
    when: always # the job fails until the patch is applied
    expose_as: pytest-lats patch
    paths:
      - lats.patch
