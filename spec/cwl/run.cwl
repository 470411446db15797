cwlVersion: v1.2
class: CommandLineTool
label: decomix run
doc: Run a spec, and write its results and report. The step fails if a job failed.

requirements:
  InitialWorkDirRequirement:
    listing:
      - $(inputs.spec)
      - $(inputs.files)
      - {entryname: decomix-data, entry: $(inputs.published)}
  EnvVarRequirement:
    envDef:
      DECOMIX_DATA: $(runtime.outdir)/decomix-data
      DECOMIX_CACHE: $(runtime.tmpdir)
hints:
  SoftwareRequirement:
    packages: [{package: decomix}]
  NetworkAccess: {networkAccess: true}
  ResourceRequirement: {coresMin: 2, ramMin: 2048}

baseCommand: [decomix, run]
arguments: [--output, decomix-run, --threads, $(runtime.cores)]

inputs:
  spec:
    type: File
    inputBinding: {position: 1}
  files:
    doc: The files and folders that the spec names. They are put beside it, so its paths may not begin with `..`.
    type: {type: array, items: [File, Directory]}
    default: []
  published:
    doc: A folder of published files, searched before any download.
    type: Directory?

outputs:
  folder:
    doc: The run folder, with report.html.
    type: Directory
    outputBinding: {glob: decomix-run}
  scores:
    type: File
    outputBinding: {glob: decomix-run/scores.tsv}
  estimates:
    type: File
    outputBinding: {glob: decomix-run/estimates.parquet}
