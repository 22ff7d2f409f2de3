# One parameter's version on the ps and the workers. Reads: param, highest, waits (what hung roles
# wait for), and what run.gp does.
set yrange [-0.04 * highest:(1.12 + 0.06 * waits_count) * highest]
set ylabel "version of ".param
if (highest < 8) { set ytics 1 }
do for [i = 1:waits_count] {
    set label waits[i] at graph 0.99, graph 1 right offset 0, -0.9 - 1.1 * i front textcolor rgb ink
}
start(worker) = only("is_worker", worker, "from")
finish(worker) = only("is_worker", worker, "to")
length(dummy) = column("to") - column("from")
rise(dummy) = column("next_version") - column("version")

plot data using (start(0)):"version":(length(0)):(0) with vectors nohead linewidth 5 \
        linecolor rgb sky title "on the ps", \
    data using (finish(0)):"version":(0):(rise(0)) with vectors nohead linewidth 2 \
        linecolor rgb sky notitle, \
    data using (start(1)):"version":(length(0)):(0) with vectors nohead linewidth 1.5 \
        linecolor rgb vermilion notitle, \
    data using (finish(1)):"version":(0):(rise(0)) with vectors nohead linewidth 1 dashtype 2 \
        linecolor rgb vermilion notitle, \
    data using (start(1)):"version" with points pointtype 7 pointsize 0.6 \
        linecolor rgb vermilion title "on a worker, at each pull", \
    highest * 10 notitle  # off the chart: gnuplot refuses to draw a run that has no rows
