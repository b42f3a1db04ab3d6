#!/usr/bin/env bash
# The paper's grid on imagenet-500, with intervals: study.sh WORKSPACE
set -euo pipefail
images="${XAIWSOL_DATA:?name the folder of real data}/imagenet-500"
export XAIWSOL_WORKSPACE=$1

xaiwsol attribute "$images" --annotations "$images/metadata" --name base > /dev/null
xaiwsol report base --baseline base/gradcam/4 --format markdown
xaiwsol report base --baseline base/gradcam/4 -o "$1/study.html"
xaiwsol plot curves base -o "$1/curves.png"
