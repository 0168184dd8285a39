"""Losses: functions of the targets and the predictions f that never see X. One to a file."""
