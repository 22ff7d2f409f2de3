# Useful work against the checkpoint interval. Reads: curve_text, best_minutes, best_percent,
# best_text, daly_minutes, daly_text, current_minutes (0 for none), current_percent, current_text.
stats data using "minutes" nooutput
set logscale x
set xrange [STATS_min:STATS_max]
set yrange [0:100]
set xlabel "minutes of training between checkpoints (log scale)"
set ylabel "useful work, % of wall-clock time"
set format x "%g"
set xtics 1e-6, 10
set grid xtics ytics linestyle 100
set key vertical maxrows 2
set rmargin 4

plot data using "minutes":"useful_percent" with lines linewidth 2.5 linecolor rgb blue \
        title curve_text, \
    '+' every ::0::0 using (daly_minutes):(0):(0):(100) with vectors nohead dashtype 2 \
        linewidth 1.5 linecolor rgb ink title daly_text, \
    '+' every ::0::0 using (best_minutes):(best_percent) with points pointtype 7 pointsize 1.4 \
        linecolor rgb vermilion title best_text, \
    for [i = 1:(current_minutes > 0)] '+' every ::0::0 using (current_minutes):(current_percent) \
        with points pointtype 5 pointsize 1.2 linecolor rgb green title current_text
