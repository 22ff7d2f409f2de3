# A lane for each role. Reads: lanes (their names), any_<activity>, real_job, reasons with
# reason_ends and reason_lanes, faults with fault_times and fault_lane, and what run.gp does.
unset grid
set yrange [lanes_count + 0.6:(hangs_count ? -0.3 : 0.4)]
set ytics scale 0 ("" 0)
do for [i = 1:lanes_count] { set ytics add (lanes[i] i) }
do for [i = 1:(lanes_count <= 10 ? reasons_count : 0)] {
    set label reasons[i] at reason_ends[i], reason_lanes[i] - 0.47 right offset -0.5, 0 front \
        font (exists("png") ? ",8.5" : ",10")
}
# A name goes below its mark, or above if the one before is in the way, or else is left out.
array free_from[2] = [-end, -end]
do for [i = 1:faults_count] {
    half = 0.005 * end * (strlen(faults[i]) + 1)
    side = fault_times[i] - half >= free_from[1] ? 1 : 2
    if (fault_times[i] - half >= free_from[side]) {
        free_from[side] = fault_times[i] + half
        set label faults[i] at fault_times[i], fault_lane center front \
            offset 0, (side == 1 ? -0.9 : 0.9) font (exists("png") ? ",8.5" : ",10")
    }
}
set style fill solid noborder
set key samplen 1.5 width 0

start(activity) = strcol("activity") eq activity ? column("from") : NaN
# A short span is widened, so that it can be seen.
stop(least) = column("to") - column("from") < least * end ? column("from") + least * end : column("to")
top(half) = column("lane") - half
bottom(half) = column("lane") + half

plot data using (start("waiting")):"lane":"from":"to":(top(0.3)):(bottom(0.3)) \
        with boxxyerror linecolor rgb 0xE6E6E6 title (real_job ? "running" : "waiting"), \
    data using (start("save")):"lane":"from":(stop(0.003)):(top(0.3)):(bottom(0.3)) \
        with boxxyerror linecolor rgb orange title "saving", \
    data using (start("restore")):"lane":"from":(stop(0.005)):(top(0.3)):(bottom(0.3)) \
        with boxxyerror linecolor rgb ink title (real_job ? "reading a checkpoint" : "starting, restoring"), \
    data using (start("work")):"lane":"from":(stop(0.001)):(top(0.16)):(bottom(0.16)) \
        with boxxyerror linecolor rgb blue title (real_job ? "" : "computing"), \
    data using (start("update")):"lane":"from":(stop(0.0015)):(top(0.16)):(bottom(0.16)) \
        with boxxyerror linecolor rgb blue notitle, \
    for [i = 1:any_stuck] \
        data using (start("stuck")):"lane":"from":"to":(top(0.16)):(bottom(0.16)) \
        with boxxyerror linecolor rgb vermilion title "stuck", \
    for [i = 1:any_kill] data using (start("kill")):"lane" with points pointtype 2 \
        pointsize 1.6 linewidth 3 linecolor rgb vermilion title "killed", \
    for [i = 1:any_fail] data using (start("fail")):"lane" with points pointtype 13 \
        pointsize 1.8 linecolor rgb purple title "stops with an error", \
    for [i = 1:any_fault] data using (start("fault")):"lane" with points pointtype 9 \
        pointsize 1.5 linecolor rgb vermilion notitle
