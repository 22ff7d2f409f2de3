# Horizontal bars with their range, in panels side by side. Reads: panels (their axis labels),
# bars (their names), value_format, and mark with mark_text if they are set.
if (!exists("mark")) { mark = 0 }
set key off
set bmargin 4
unset grid
set grid xtics linestyle 100
set style fill solid noborder
set errorbars 1.5
set tmargin (mark > 0 ? 5.5 : 4.5)
if (mark > 0) {
    set arrow from mark, graph 0 to mark, graph 1 nohead dashtype 2 linecolor rgb ink front
    set label 3 mark_text at mark, graph 1 center offset 0, 0.6
}
stats data using "most" nooutput
set xrange [0:1.2 * (STATS_max > mark ? STATS_max : mark)]
set yrange [bars_count + 0.6:0.4]
left = 0.2
across = (0.99 - left) / panels_count

set multiplot
do for [p = 1:panels_count] {
    set lmargin at screen left + (p - 1) * across
    set rmargin at screen left + p * across - 0.03
    set xlabel panels[p]
    set ytics scale 0 ("" 0)
    do for [b = 1:(p == 1 ? bars_count : 0)] { set ytics add (bars[b] b) }
    plot data using (only("panel", p, "median") / 2):"bar":(column("median") / 2):(0.33):\
            (column("ours") == 1 ? blue : 0xAAAAAA) with boxxyerror linecolor rgb variable, \
        data using (only("panel", p, "median")):"bar":"least":"most" with xerrorbars \
            pointtype -1 linecolor rgb ink, \
        data using (only("panel", p, "most")):"bar":(sprintf(value_format, column("median"))) \
            with labels left offset 0.6, 0
    unset label
}
unset multiplot
