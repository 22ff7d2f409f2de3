# The time axis of a run. Reads: axis, end, and launches, cuts and hangs, each with _from and _to.
set xrange [-0.01 * end:end]
set xlabel axis
set tmargin 5.8
set rmargin 3
do for [i = 1:launches_count] {
    set arrow from launches_from[i], graph 0 to launches_from[i], graph 1.05 nohead \
        linecolor rgb grey dashtype 3
    # A label must not run into the next.
    room = (i < launches_count ? launches_from[i + 1] : 1.03 * end) - launches_from[i]
    set label (room > 0.16 * end ? launches[i] : sprintf("%d", i)) \
        at launches_from[i], graph 1 offset 0.4, 0.7 textcolor rgb ink
}
labelled = -end
do for [i = 1:cuts_count] {
    set object rectangle from cuts_from[i], graph 0 to cuts_to[i], graph 1 front \
        fillcolor rgb "white" fillstyle solid 1 noborder
    if (cuts_from[i] - labelled > 0.02 * end) {
        labelled = cuts_from[i]
        set label cuts[i] at (cuts_from[i] + cuts_to[i]) / 2, graph 0.99 right rotate by 90 front \
            textcolor rgb grey
    }
}
do for [i = 1:hangs_count] {
    set object rectangle from hangs_from[i], graph 0 to hangs_to[i], graph 1 behind \
        fillcolor rgb 0xFBE9DD fillstyle solid 1 noborder
    set label hangs[i] at (hangs_from[i] + hangs_to[i]) / 2, graph 1 center offset 0, -0.8 \
        textcolor rgb vermilion front
}
