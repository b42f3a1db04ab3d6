"""An example of each command, by its twin. In this order, each has what it needs."""

EXAMPLES = {
    "Workspace.demo": "demo",
    "methods": "methods",
    "layers": "layers --model resnet18.tv_in1k",
    "Workspace.attribute": (
        "attribute photos/ --annotations boxes.csv --method gradcam,gbp --layer 3 --name base"
    ),
    "Workspace.import_heatmaps": (
        "import-heatmaps maps/ --annotations boxes.csv --images photos/ --name theirs"
    ),
    "Workspace.runs": "runs 'base/*/3'",
    "Workspace.score": "score base --metric v2.1 --delta 10,15,30",
    "Workspace.report": "report base theirs --metric v2 --baseline base/gradcam/3 -o report.html",
    "Workspace.misses": "misses base/gradcam/3 --against base/gbp/3",
    "Workspace.audit": "audit base/gradcam/3 -o audit/",
    "Workspace.plot_maps": "plot maps base --worst --count 4 -o maps.png",
    "Workspace.plot_curves": "plot curves base --metric v2 -o curves.pdf",
    "Workspace.plot_boxes": "plot boxes base --image cat/5.jpg -o boxes.png",
    "Workspace.export_heatmaps": "export-heatmaps base/gbp/3 exported/",
    "Workspace.export_boxes": "export-boxes base/gradcam/3 --tau 0.4 -o found.json",
    "Workspace.merge": "merge workspace/ --run base -w all/",
    "Workspace.remove": "remove theirs",
    "nbdt.induce_tree": "induce-tree --model resnet50.tv_in1k -o tree.json",
    "training.finetune": (
        "finetune photos/ --hold-out 0.2 --model resnet18.tv_in1k --epochs 3 -o tuned/"
    ),
    "nbdt.plot_tree": "plot tree tuned/ -o tree.html",
    "nbdt.decisions": "decisions photos/cat/1.jpg --model tuned/ -o path.png",
    "bovw.train": "bovw-train photos/ --classifier linear-svm -o words.bovw",
    "bovw.visualize": "bovw-visualize words.bovw photos/ -o pictures/",
    "bovw.evaluate": "bovw-evaluate words.bovw photos/cat/",
}
