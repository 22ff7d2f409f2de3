description: Apache SINGA before the fix for SINGA-42. Workers keep the saved version, but put the start step.
base: singa
rebase: put_at_step
resume_keeps_from: true
