#!/usr/bin/env bash
# table.sh WORKSPACE: the fast methods and fusion by masks, faithfulness and gaze.
set -euo pipefail
export XAIWSOL_WORKSPACE=$1
data=${XAIWSOL_DATA:?}

explain() {
  xaiwsol attribute "$@" --method gradcam,gradcam-relu,gradcam++,eigencam,fusion --layer 4
  xaiwsol attribute "$@" --method layercam,gbp,saliency,deeplift --layer 3
}
explain "$data/imagenet-500" --limit 100 --name first > /dev/null
explain "$data/ecssd-40/images" --annotations "$data/ecssd-40/masks" --name masks > /dev/null
explain "$data/osie-100/images" --annotations "$data/osie-100/fixations.csv" --name gaze > /dev/null

table() { xaiwsol report "$1" --metric "$2" --by-dataset --baseline "$1/fusion" --intervals --format markdown; }
table masks pxap,energy,ap,dice,miou,pixel-acc
table gaze nss,auc,cc
table first deletion,insertion,road,average-drop,randomization
