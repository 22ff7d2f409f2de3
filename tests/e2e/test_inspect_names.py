"""How the names that scripts give their files are grouped into checkpoints, and put in order."""

from inspecting import SystemCase, remove


class Names(SystemCase):
    def write(self, *names):
        self.start_over()
        for number, name in enumerate(names):
            self.save(name, {"value": number})

    def test_each_name_is_a_save_of_its_own_in_this_order(self):
        for names in [
            ("checkpoint_1_10.pt", "checkpoint_1_20.pt", "checkpoint_2_30.pt"),
            ("checkpoint_0_100.pt", "checkpoint_0_200.pt", "checkpoint_1_100.pt"),
            ("model-loss0.1000-ep1.pt", "model-loss0.0500-ep2.pt", "model-loss0.0333-ep10.pt"),
            ("model9_acc0.71.pt", "model10_acc0.75.pt", "model11_acc0.73.pt"),
            ("ep1-ba100-rank0.pt", "ep2-ba200-rank0.pt", "ep10-ba1000-rank0.pt"),
            ("e1_s100.pt", "e1_s200.pt", "e2_s100.pt"),
            ("model_20260101_235900.pt", "model_20260102_000100.pt", "model_20260102_001100.pt"),
        ]:
            with self.subTest(names[0]):
                self.write(*names)
                report = self.check(names[2], names[2])
                self.assertEqual(tuple(name for name, _ in self.steps(report)), names)
                self.path(names[2]).write_bytes(b"")
                self.check(names[2], names[1], {names[2]: "truncated"})

    def test_the_newest_save_lacks_one_of_its_files(self):
        for first, second in [
            ("ckpt_{0}_0.pt", "ckpt_{0}_1.pt"),
            ("model_0_{0}.pt", "model_1_{0}.pt"),
            ("ema_0.9999_{0}.pt", "ema_0.999_{0}.pt"),
            ("model_{0}_loss0.{0}.pt", "optim_{0}.pt"),
            ("model_1_{0}.pt", "optim_1_{0}.pt"),
        ]:
            with self.subTest(first):
                self.write(*(name.format(step) for step in (100, 200) for name in (first, second)))
                newest = first.format(200)
                self.assertEqual(len(self.check(newest, newest)["checkpoints"]), 2)
                remove(self.path(second.format(200)))
                self.check(newest, first.format(100), {newest: "missing"})

    def test_a_save_needs_its_counters_but_not_its_scores(self):
        self.write("model_100.pt", "model_200.pt")
        for name in ("meta_100.json", "eval_100.json", "meta_200.json"):
            self.path(name).write_text("{}")
        self.check("model_200.pt", "model_200.pt")
        remove(self.path("meta_200.json"))
        self.check("model_200.pt", "model_100.pt", {"model_200.pt": "missing"})

    def test_a_save_that_was_thinned_out_is_nothing_to_fall_back_on(self):
        for name in ("step-{}/{}.pt", "{1}_{0}.pt"):
            with self.subTest(name):
                self.write(*(name.format(step, "model") for step in (1, 2, 3)), name.format(3, "optim"))
                self.assertEqual(self.inspect("run")["safe_from"], 3)
                self.path(name.format(3, "model")).write_bytes(b"")
                self.assertIsNone(self.inspect("run", status=1)["safe_from"])

    def test_a_word_ties_files_as_a_number_does(self):
        self.write(*(f"{save}_net_{net}.pth" for save in (10, 20, "latest") for net in "DG"))
        self.assertEqual(len(self.check("latest_net_D.pth", "20_net_D.pth")["checkpoints"]), 3)
        remove(self.path("latest_net_G.pth"))
        self.check("latest_net_D.pth", "20_net_D.pth", {"latest_net_D.pth": "missing"})
        self.write("model_last.pt", "optimizer_last.pt", "best_loss.pt", "best_accuracy.pt")
        self.assertEqual(len(self.check("model_last.pt", "model_last.pt")["checkpoints"]), 3)
        self.path("optimizer_last.pt").write_bytes(b"")
        self.check("model_last.pt", "best_loss.pt", {"optimizer_last.pt": "truncated"})

    def test_fixed_names_need_a_model(self):
        self.write("model.pt", "optimizer.pt", "scheduler.pt")
        self.check(".", ".")
        remove(self.path("model.pt"))
        self.check(".", None, {".": "missing"})
        self.inspect("run/optimizer.pt")
        self.write("model_1.pt", "model_2.pt", "optimizer.pt")
        self.check("model_2.pt", "model_2.pt")

    def test_an_epoch_in_the_name_and_accumulated_steps_within(self):
        optimizer = {"state": {0: {"step": 30}}}
        self.save("epoch_3.pth", {"meta": {"iter": 120, "epoch": 3}, "optimizer": optimizer})
        self.assertEqual(self.steps(self.check("epoch_3.pth", "epoch_3.pth")), [("epoch_3.pth", 120)])
