# One parameter's version on the ps and the workers. Reads: param, highest, what run.gp does, and
# after a worker's hang awaited, offered, stuck_from and stuck_to.
set yrange [-0.04 * highest:1.2 * highest]
set ylabel "version of ".param
if (highest < 8) { set ytics 1 }
if (exists("awaited")) {
    middle = (stuck_from + stuck_to) / 2
    set arrow from stuck_from, awaited to stuck_to, awaited nohead dashtype 2 linewidth 2.5 \
        linecolor rgb vermilion
    set arrow from stuck_from + 0.02 * end, offered to stuck_from + 0.02 * end, awaited heads \
        size screen 0.01, 20 filled linecolor rgb ink
    set label sprintf("workers wait to pass %d", awaited) at middle, awaited center offset 1, -0.9
    set label sprintf("the ps stays at %d", offered) at middle, offered center offset 1, 0.9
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
